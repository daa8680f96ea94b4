"""Step 1: a file, how it was read, and what to fit."""

from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile

from fitline.messages import _
from fitline.model.storage import from_bytes
from fitline.shipped import examples_folder
from fitline.web.dataset import READING, Dataset
from fitline.web.fits import Fit, plain_and_auto
from fitline.web.forms import Problems, Texts, under
from fitline.web.pages import go, page
from fitline.web.upload import Upload, own_name
from fitline.web.work import OwnWork, Work

router = APIRouter(prefix="/data")


def _examples() -> dict[str, tuple[str, str]]:
    return {
        "houses.csv": (_("House prices"), _("16 sales, with area and rooms")),
        "sales_simulated.csv": (_("A city's sales"), _("Simulated homes, districts and dates")),
        "advertising_simulated.csv": (_("Advertising"), _("Simulated spend on three channels")),
        "weekly_simulated.csv": (_("Weekly campaign"), _("Simulated, with season and carry-over")),
    }


def _page(request: Request, work: Work, problems: Problems) -> Response:
    return page(request, work, "data", problems, examples=_examples(), reading=work.reading)


@router.get("")
def show(request: Request, work: OwnWork) -> Response:
    return _page(request, work, Problems())


@router.post("/upload")
def upload(request: Request, work: OwnWork, file: UploadFile) -> Response:
    return _read(request, work, Upload(work.folder, file.filename, file.file), {})


@router.post("/example")
def example(request: Request, work: OwnWork, texts: Texts) -> Response:
    if (name := texts.get("name", "")) not in _examples():
        raise HTTPException(404)
    with (examples_folder() / name).open("rb") as file:
        return _read(request, work, Upload(work.folder, name, file), {})


@router.post("/reading")
def read_again(request: Request, work: OwnWork, texts: Texts) -> Response:
    reading: dict[str, Any] = {name: texts[name] for name in READING if texts.get(name)}
    if "header" in reading:
        reading["header"] = reading["header"] == "True"
    file = work.unread or (work.data.upload if work.data else None)
    return _read(request, work, file, reading) if file else go("data")


def _read(request: Request, work: Work, file: Upload, reading: dict[str, Any]) -> Response:
    """The last good file and its choices stay until another has been read."""
    problems, old, work.unread = Problems(), work.data, file
    work.reading = reading
    with problems.at("file"):
        data = Dataset.read(file, reading)
        if old and old.upload is file and old.target in data.targets:
            data = replace(Dataset.read(file, reading, old.target), switched=old.switched)
        work.stop()
        work.data, work.unread = data, None
    return _page(request, work, problems) if problems else go("data")


@router.post("/model/upload")
def open_model(request: Request, work: OwnWork, file: UploadFile) -> Response:
    problems = Problems()
    with problems.at("model"):
        model = from_bytes(file.file.read(), own_name(file.filename))
        work.stop()
        work.show(Fit({"saved": model}, "saved"))
    return _page(request, work, problems) if problems else go("value")


@router.post("/choose")
def choose(request: Request, work: OwnWork, texts: Texts) -> Response:
    return _page(request, work, _chosen(work, texts))


@router.post("/fit")
def start_fit(request: Request, work: OwnWork, texts: Texts) -> Response:
    if not (problems := _chosen(work, texts)) and work.data:
        with problems.at("fit"):
            work.start(partial(plain_and_auto, work.data.upload, work.data.options()), "data")
    return _page(request, work, problems) if problems else go("model")


def _chosen(work: Work, texts: dict[str, str]) -> Problems:
    problems = Problems()
    if data := work.data:
        with problems.at("target"):
            work.data = data.choosing(texts.get("target", data.target), under("use:", texts))
    return problems
