"""Step 4: a slider for each channel, and the best split of a budget."""

from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from fitline.errors import FitlineError
from fitline.model.prediction import explain_flag
from fitline.planning.channels import channels_of, read_spend
from fitline.planning.plan import Planner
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


def _page(request: Request, work: Work, fit: Fit, problems: Problems) -> Response:
    names, context = _channels(work, fit), dict[str, Any](planner=None)
    if names:
        with problems.at("channels"):
            planner = Planner(fit.model, channels=names)
            context = _answers(planner, work.entered.get("plan", {}), problems)
    return page(request, work, "plan", problems, names=names, **context)


def _answers(planner: Planner, entered: dict[str, str], problems: Problems) -> dict[str, Any]:
    model, spend, sliders, outcome, best = planner.model, {}, {}, None, None
    for channel in planner.channels:
        name, feature = channel.name, model.features[channel.name]
        spend[name] = entered.get(f"x:{name}", spelled(feature.column, channel.usual, 4))
        sliders[name] = slider(feature, channel.usual)
        with problems.at(f"x:{name}"):
            read_spend(model, name, spend[name], name)
    if not under("x:", problems):
        with problems.at("spend"):
            outcome = planner.outcome(spend)
    usual = spelled(model.features[planner.names[0]].column, planner.usual_budget, 4)
    budget = entered.get("budget", usual)
    with problems.at("budget"):
        best = planner.best(budget)
    shown = {"spend": spend, "sliders": sliders, "outcome": outcome, "budget": budget, "best": best}
    return {"planner": planner, "spelled": spelled, "explain_flag": explain_flag, **shown}


@router.get("")
def show(request: Request, work: OwnWork, fit: OwnFit) -> Response:
    if work.fitting and work.busy and work.fitting.step == "plan":
        return page(request, work, "fitting")
    return _page(request, work, fit, Problems())


@router.post("")
def change(request: Request, work: OwnWork, fit: OwnFit, texts: Texts) -> Response:
    work.entered["plan"] = texts
    return _page(request, work, fit, Problems())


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
