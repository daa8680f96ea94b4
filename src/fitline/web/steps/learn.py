"""The fitted plane, and gradient descent, as arrays for Plotly to draw."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from fastapi import APIRouter, Request, Response

from fitline import api
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.descent import Diverged
from fitline.model.model import Model
from fitline.plots import scenes
from fitline.plots.association import by_association
from fitline.plots.learning import outcome
from fitline.web.fits import Fit
from fitline.web.forms import Problems, number
from fitline.web.pages import SHOWN_OR_SENT, page
from fitline.web.shelf import Viewed

router = APIRouter(prefix="/learn")
MAX_STEPS, FRAMES = 100_000, 100
# Columns scaled by their range give oval contours, over which the path bends as in a textbook.
START = {"bias": "1", "weight": "-0.6", "iterations": "10000", "scale": "minmax"}
START_RATE = {"learning_rate": "0.8"}  # stable under that scaling; under another, fitline chooses
OPTIONS = {"learning_rate": "learning_rate", "iterations": "iterations"}
OPTIONS |= {"bias": "init", "weight": "init"}  # by field


class Lesson(NamedTuple):
    """A line along one feature."""

    exact: Model  # by least squares
    descended: Model  # with its descent, even if that diverged
    diverged: str  # the message, if it did


def _numeric(fit: Fit) -> list[str]:
    """The file's columns that can be an axis, starting with the one that a line fits best."""
    design = fit.model.design
    names = [c.name for c in design.columns if c.name in design.measured and not c.lag]
    return by_association(fit.sample, names)


@router.api_route("", methods=SHOWN_OR_SENT)
def show(request: Request, view: Viewed) -> Response:
    fit, problems, names = view.fit, Problems(), list[str]()
    with problems.at("data"):
        sample, names = fit.sample, fit.kept(_numeric)
    entered = START | view.entered("learn")
    if entered["scale"] == START["scale"]:
        entered = START_RATE | entered
    for field, index in (("across", 0), ("along", 1), ("feature", 0)):
        if entered.get(field) not in names and index < len(names):
            entered[field] = names[index]
    context: dict[str, Any] = {"plane": None, "film": None}
    if len(names) > 1:
        with problems.at("plane"):
            pair = [entered["across"], entered["along"]]
            context["plane"] = scenes.plane(fit.model, sample, features=pair)
    if names and (options := _options(entered, problems)):
        with problems.at("descent"), fit.named():
            lesson = _lesson(fit, entered["feature"], options)
            film = scenes.film(lesson.descended, sample, frames=FRAMES)
            context |= {"film": film, "lesson": lesson}
    context |= {"names": names, "given": entered, "json": _json, "outcome": outcome}
    return page(request, view, "learn", problems, **context)


def _options(entered: dict[str, str], problems: Problems) -> dict[str, Any] | None:
    read = {"iterations": 1.0}
    for field in OPTIONS.keys() & entered.keys():
        with problems.at(field):
            read[field] = number(OPTIONS[field], entered[field])
    if read["iterations"] % 1 or not 1 <= read["iterations"] <= MAX_STEPS:
        problems["iterations"] = FitlineError(_("Take from 1 to {most:,} steps."), most=MAX_STEPS)
    if problems.keys() & OPTIONS:
        return None
    start = read.pop("bias"), read.pop("weight")
    return {"method": "gd", "init": start, "scale": entered["scale"], **read}


def _line(fit: Fit, feature: str, **options: Any) -> Model:
    line = {"features": [feature], "missing": "drop", **fit.reading, **options}
    return api.fit(fit.file.path, fit.model.target, **line)


def _lesson(fit: Fit, feature: str, options: dict[str, Any]) -> Lesson:
    exact = fit.kept(_line, feature)
    try:
        return Lesson(exact, _line(fit, feature, **options), "")
    except Diverged as error:
        return Lesson(exact, replace(exact, details=error.descent), str(error))


def _json(scene: scenes.Plane | scenes.Film) -> str:
    return msgspec.json.encode(scene, enc_hook=lambda array: array.tolist()).decode()
