"""A file, how it was read, and what to fit. Its form holds every choice."""

from dataclasses import replace

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.storage import from_bytes
from fitline.shipped import examples_folder
from fitline.web.choices import Choices
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts, cures, reading_of, under
from fitline.web.pages import go, page
from fitline.web.shelf import Viewed, shelf_of
from fitline.web.upload import Upload, own_name
from fitline.web.work import View, Work

router = APIRouter(prefix="/data")


def _examples() -> dict[str, tuple[str, str]]:
    return {
        "houses.csv": (_("House prices"), _("16 sales, with area and rooms")),
        "sales_simulated.csv": (_("A city's sales"), _("Simulated homes, districts and dates")),
        "advertising_simulated.csv": (_("Advertising"), _("Simulated spend on three channels")),
        "weekly_simulated.csv": (_("Weekly campaign"), _("Simulated, with season and carry-over")),
    }


def _page(request: Request, view: View, problems: Problems, texts: Texts | None = None) -> Response:
    """`texts` are shown in place of the last good choices, beside what is wrong with them."""
    work, data = view.work, view.work.data
    if work.unread:
        problems.setdefault("choices", work.unread)
    if texts is None or "choices" not in problems:
        reading = dict(data.reading) if data else {}
        types = {f"types:{name}": kind for name, kind in reading.pop("types", {}).items()}
        texts = {name: str(value) for name, value in reading.items()} | types
    others = [w for w in shelf_of(request).works(request)[::-1] if w is not work and not w.unread]
    context = {"examples": _examples(), "entered": texts, "others": others, "cures": cures}
    return page(request, view, "data", problems, **context)


@router.get("")
def show(request: Request, view: Viewed) -> Response:
    return _page(request, view, Problems())


@router.post("/upload")
def upload(request: Request, file: UploadFile) -> Response:
    return _begin(request, shelf_of(request).store(file.filename, file.file))


@router.post("/example")
def example(request: Request, texts: Texts) -> Response:
    if (name := texts.get("name", "")) not in _examples():
        raise HTTPException(404)
    with (examples_folder() / name).open("rb") as file:
        return _begin(request, shelf_of(request).store(name, file))


def _begin(request: Request, file: Upload) -> Response:
    """Each file starts a work of its own, and leaves the others as they are."""
    work, problems = Work(file.name, file), Problems()
    with problems.at("choices"):
        work.data = Choices.read(file, {})
    work.unread = problems.get("choices")
    shelf_of(request).add(request, work)
    view = View(work, None)
    return _page(request, view, problems) if problems else go(view.url("/data"))


@router.post("/model/upload")
def open_model(request: Request, file: UploadFile) -> Response:
    name, problems = own_name(file.filename), Problems()
    with problems.at("model"):
        fit = Fit(from_bytes(file.file.read(), name), "saved")
        shelf_of(request).add(request, work := Work(name, fits={fit.id: fit}, current=fit))
        return go(View(work, fit).url("/value"))
    return _page(request, shelf_of(request).view(request), problems)


@router.post("")
def choose(request: Request, view: Viewed, texts: Texts) -> Response:
    problems = Problems()
    with problems.at("choices"):
        _chosen(view.work, texts)
    return _page(request, view, problems, texts)


@router.post("/fit")
def start_fit(request: Request, view: Viewed, texts: Texts) -> Response:
    problems, work = Problems(), view.work
    with problems.at("choices"):
        upload, data = _chosen(work, texts)
        if not data.features:
            raise FitlineError(_("Switch on at least one column to predict from."))
        work.start("model", upload, data.options, {"plain": {}, "auto": {"auto": True}})
        return go(view.latest("/model"))
    return _page(request, view, problems, texts)


def _chosen(work: Work, texts: dict[str, str]) -> tuple[Upload, Choices]:
    """A switch counts if it differs from the default that its own page showed."""
    if not (file := work.upload):
        raise HTTPException(404)
    reading, target = reading_of(texts), texts.get("target")
    data = work.data.reread(file, reading, target) if work.data else Choices.read(file, reading)
    on, usual = under("use:", texts).keys(), under("usual:", texts).keys()
    data = replace(data, switched=frozenset((name, name in on) for name in on ^ usual))
    work.data, work.unread = data, None
    return file, data
