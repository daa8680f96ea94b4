"""Step 5: the fitted plane, and gradient descent, as arrays for Plotly to draw."""

from dataclasses import replace
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response

from fitline import api
from fitline.messages import _
from fitline.methods.descent import Diverged
from fitline.model.effects import effects
from fitline.model.model import Model
from fitline.plots import scenes
from fitline.plots.learning import outcome
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts, number
from fitline.web.pages import page
from fitline.web.work import OwnFit, OwnWork, Work

router = APIRouter(prefix="/learn")
MAX_STEPS, FRAMES = 10_000, 100
# Columns scaled by their range give oval contours, over which the path bends as in a textbook.
START = {"rate": "0.8", "bias": "1", "weight": "-0.6", "steps": "400", "scale": "minmax"}


def _numeric(fit: Fit) -> list[str]:
    """The features that can be an axis, the strongest first, and coordinates last."""
    found = sorted(effects(fit.model), key=lambda effect: len(effect.columns))
    ranked = (name for effect in found for name in effect.columns)
    return [name for name in ranked if name in fit.model.design.measured]


def _page(request: Request, work: Work, fit: Fit) -> Response:
    problems, names = Problems(), []
    with problems.at("data"):
        sample, names = fit.sample, fit.kept(_numeric)
    entered = START | work.entered.get("learn", {})
    for field, place in (("across", 0), ("along", 1), ("feature", 0)):
        if entered.get(field) not in names and place < len(names):
            entered[field] = names[place]
    context: dict[str, Any] = {"plane": None, "film": None, "run": None, "verdict": ""}
    if len(names) > 1:
        with problems.at("plane"):
            pair = [entered["across"], entered["along"]]
            context["plane"] = scenes.plane(fit.model, sample, features=pair)
    if names and (options := _options(entered, problems)):
        with problems.at("descent"), fit.file.named():
            model, verdict = _descended(fit, entered["feature"], options)
            film = scenes.film(model, sample, frames=FRAMES)
            context |= {"film": film, "run": model.descent, "verdict": verdict}
    context |= {"names": names, "entered": entered, "json": _json, "outcome": outcome}
    return page(request, work, "learn", problems, **context)


def _options(entered: dict[str, str], problems: Problems) -> dict[str, Any] | None:
    labels = {"rate": _("Learning rate"), "bias": "b", "weight": "w", "steps": _("Steps to take")}
    read = {}
    for name, label in labels.items():
        with problems.at(name):
            read[name] = number(label, entered[name])
    if (steps := read.get("steps", 1)) % 1 or not 1 <= steps <= MAX_STEPS:
        problems["steps"] = _("Take from 1 to {most:,} steps.").format(most=MAX_STEPS)
    if problems.keys() & labels:
        return None
    start = {"init": (read["bias"], read["weight"]), "scale": entered["scale"]}
    return {"method": "gd", "learning_rate": read["rate"], "iterations": int(steps), **start}


def _descended(fit: Fit, feature: str, options: dict[str, Any]) -> tuple[Model, str]:
    """A line along one feature, with its descent even if that diverged, and the message if so."""
    line = {"target": fit.model.target, "features": [feature], "missing": "drop", **fit.reading}
    try:
        return api.fit(fit.file.path, **line, **options), ""
    except Diverged as error:
        return replace(api.fit(fit.file.path, **line), details=error.descent), str(error)


def _json(scene: scenes.Plane | scenes.Film) -> str:
    return msgspec.json.encode(scene, enc_hook=lambda array: array.tolist()).decode()


@router.get("")
def show(request: Request, work: OwnWork, fit: OwnFit) -> Response:
    return _page(request, work, fit)


@router.post("")
def change(request: Request, work: OwnWork, fit: OwnFit, texts: Texts) -> Response:
    work.entered["learn"] = texts
    return _page(request, work, fit)
