"""Step 4: a slider for each channel, and the best split of a budget."""

from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from fitline.errors import FitlineError
from fitline.io.cells.typed import read_values
from fitline.media.channels import channels_of, read_spend
from fitline.media.planner import Planner
from fitline.model.flags import explain_flag
from fitline.model.model import Model
from fitline.plots.curves import response
from fitline.valuation.ratios import values_property
from fitline.web.fields import slider, spelled
from fitline.web.fits import Fit, with_channels
from fitline.web.forms import Problems, Texts, under
from fitline.web.pages import go, image, page
from fitline.web.work import OwnFit, OwnWork, Work

router = APIRouter(prefix="/plan")


def _channels(work: Work, fit: Fit) -> list[str]:
    """Those switched on; at first, the columns that look like spend."""
    if "channels" in work.entered:
        return [name for name in work.entered["channels"] if name in fit.model.features]
    with suppress(FitlineError):
        if not values_property(fit.model):
            return [channel.name for channel in channels_of(fit.model, None, None)]
    return []


def _page(request: Request, work: Work, fit: Fit) -> Response:
    names, problems, context = _channels(work, fit), Problems(), dict[str, Any](planner=None)
    if names:
        with problems.at("channels"):
            entered = work.entered.get("plan", {})
            planner = _planner(fit.model, names, entered, problems)
            context = {"planner": planner, "entered": entered}
            context |= _tried(planner, entered, problems) | _best(planner, entered, problems)
    helpers = {"spelled": spelled, "slider": slider, "explain_flag": explain_flag}
    return page(request, work, "plan", problems, names=names, **context, **helpers)


def _planner(
    model: Model, names: list[str], entered: dict[str, str], problems: Problems
) -> Planner:
    """With those of the entered limits and conditions that can be read."""
    limits, at = {}, {}
    for name, feature in model.features.items():
        ends = entered.get(f"least:{name}") or None, entered.get(f"most:{name}") or None
        if name in names and any(ends):
            with problems.at(f"limit:{name}"):
                channels_of(model, names, {name: ends})
                limits[name] = ends
        elif name not in names and (text := entered.get(f"at:{name}")):
            with problems.at(f"at:{name}"):
                read_values([feature.column], {name: text})
                at[name] = text
    return Planner(model, channels=names, limits=limits, at=at)


def _tried(planner: Planner, entered: dict[str, str], problems: Problems) -> dict[str, Any]:
    model, spend, moved, outcome = planner.model, {}, {}, None
    for channel in planner.channels:
        name, usual = channel.name, spelled(model.features[channel.name].column, channel.usual, 4)
        spend[name] = entered.get(f"x:{name}", usual)
        if spend[name] != usual:  # whose rounding would show as a tiny difference
            with problems.at(f"x:{name}"):
                moved[name] = read_spend(model, name, spend[name], name)
    if not under("x:", problems):
        with problems.at("spend"):
            outcome = planner.outcome(moved)
    return {"spend": spend, "outcome": outcome}


def _best(planner: Planner, entered: dict[str, str], problems: Problems) -> dict[str, Any]:
    column, best = planner.model.features[planner.names[0]].column, None
    budget = entered.get("budget", spelled(column, planner.usual_budget, 4))
    if not under("limit:", problems) and not under("at:", problems):
        with problems.at("budget"):
            best = planner.best(budget)
    return {"budget": budget, "best": best}


@router.get("")
def show(request: Request, work: OwnWork, fit: OwnFit) -> Response:
    if work.fitting and work.busy and work.fitting.step == "plan":
        return page(request, work, "fitting", step="plan")
    return _page(request, work, fit)


@router.post("")
def change(request: Request, work: OwnWork, fit: OwnFit, texts: Texts) -> Response:
    work.entered["plan"] = texts
    return _page(request, work, fit)


@router.post("/channels")
def choose_channels(work: OwnWork, texts: Texts) -> Response:
    work.entered["channels"] = under("use:", texts)
    work.entered.get("plan", {}).pop("budget", None)  # it was for other channels
    return go("plan")


@router.post("/fit")
def fit_returns(work: OwnWork, fit: OwnFit) -> Response:
    work.start(partial(with_channels, fit, _channels(work, fit)), "plan")
    return go("plan")


@router.get("/curves")
def curves(work: OwnWork, fit: OwnFit) -> Response:
    return image(response(fit.model, features=_channels(work, fit)))
