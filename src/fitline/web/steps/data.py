"""A file, how it was read, and what to fit. Its form holds every choice."""

from collections import defaultdict
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.storage import from_bytes
from fitline.output import MODEL_MARK
from fitline.shipped import examples_folder
from fitline.web.choices import Choices, choices_of
from fitline.web.fits import Fit
from fitline.web.fitting import Kinds
from fitline.web.forms import OFF, Problems, Texts, cures, field_of, under
from fitline.web.pages import SHOWN_OR_SENT, go, page
from fitline.web.shelf import Viewed, shelf_of
from fitline.web.upload import Upload, own_name
from fitline.web.work import View, Work

router = APIRouter(prefix="/data")
MODEL_HEAD = 100  # bytes at a file's start, which tell a saved model from a table
MADE_IN_FIT = ("pooled", "screened")  # the kinds of guess that reading alone does not make


def _examples() -> dict[str, tuple[str, str]]:
    return {
        "houses.csv": (_("House prices"), _("16 sales, with area and rooms")),
        "sales_simulated.csv": (_("A city's sales"), _("Simulated homes, districts and dates")),
        "advertising_simulated.csv": (_("Advertising"), _("Simulated spend on three channels")),
        "weekly_simulated.csv": (_("Weekly campaign"), _("Simulated, with season and carry-over")),
    }


def _page(request: Request, view: View, problems: Problems) -> Response:
    work = view.work
    data = choices_of(view, problems) if work.upload else None
    work.unread = work.unread and not data
    others = [w for w in shelf_of(request).works(request)[::-1] if w is not work and not w.unread]
    context = {"examples": _examples(), "others": others, "cures": cures, "field_of": field_of}
    return page(request, view, "data", problems, data=data, guesses=_guesses(view, data), **context)


def _guesses(view: View, data: Choices | None) -> dict[Any, list[str]]:
    """What was guessed, by the field and the text that undo it; by None where nothing does.

    Some guesses are made only in a fit. One that was undone keeps its switch after the next fit.
    """
    entered, found = view.entered("data"), defaultdict(list)
    in_fit = view.fit.model.guesses if data and view.shown else []
    for guess in (data.guesses if data else []) + [g for g in in_fit if g.kind in MADE_IN_FIT]:
        undo = guess.undo and field_of(guess.undo)
        if not (undo and undo[0] in entered):  # else the column's kind was declared
            found[undo].append(guess.what)
    undone = [pair for pair in under("undo:", entered).items() if pair[1] != OFF]
    return {undo: found[undo] for undo in [*found, *undone]}


@router.api_route("", methods=SHOWN_OR_SENT)
def show(request: Request, view: Viewed) -> Response:
    return _page(request, view, Problems())


@router.post("/upload")
def upload(request: Request, file: UploadFile) -> Response:
    is_model = MODEL_MARK in file.file.read(MODEL_HEAD)
    file.file.seek(0)
    if is_model:
        return open_model(request, file)
    return _begin(request, shelf_of(request).store(file.filename, file.file))


@router.post("/example")
def example(request: Request, texts: Texts) -> Response:
    if (name := texts.get("name", "")) not in _examples():
        raise HTTPException(404)
    with (examples_folder() / name).open("rb") as file:
        return _begin(request, shelf_of(request).store(name, file))


def _begin(request: Request, file: Upload) -> Response:
    """Each file starts a work of its own, and leaves the others as they are."""
    view = View(Work(file.name, file), None)
    view.work.unread = not choices_of(view, Problems())
    shelf_of(request).add(request, view.work)
    return _page(request, view, Problems()) if view.work.unread else go(view.url("/data"))


@router.post("/model/upload")
def open_model(request: Request, file: UploadFile) -> Response:
    name, problems = own_name(file.filename), Problems()
    with problems.at("model"):
        fit = Fit(from_bytes(file.file.read(), name), "saved")
        shelf_of(request).add(request, work := Work(name, fits={fit.id: fit}, current=fit))
        return go(View(work, fit).url("/value"))
    return _page(request, shelf_of(request).view(request), problems)


@router.post("/fit")
def start_fit(request: Request, view: Viewed) -> Response:
    if not (file := view.work.upload):
        raise HTTPException(404)
    data = choices_of(view, problems := Problems())
    if data and not problems:
        with problems.at("choices"):
            if not data.features:
                raise FitlineError(_("Switch on at least one column to predict from."))
            kinds: Kinds = {"plain": {}, "auto": data.automatic}
            return go(view.start("model", file, data.options, kinds))
    return _page(request, view, problems)
