"""A slider for each channel, and the best split for a budget, a goal or a margin."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from fitline import plots
from fitline.errors import FitlineError
from fitline.io.cells.typed import read_values
from fitline.media.channels import channels_of, offered_channels, read_share, read_spend
from fitline.media.planner import Planner
from fitline.media.results import Allocation
from fitline.messages import _, current_language
from fitline.valuation.ratios import values_property
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts, filled, number, under
from fitline.web.pages import go, image, page, waiting
from fitline.web.shelf import Viewed
from fitline.web.work import View

router = APIRouter(prefix="/plan")
MEDIA_OPTIONS = ("time", "region", "holidays")


def channels(view: View, texts: dict[str, str] | None = None) -> list[str]:
    """Those that the form names; before there is one, the library's own choice."""
    fit = view.fit
    texts = view.work.entered.get(f"plan:{fit.id}") if texts is None else texts
    if texts is not None and not fit.model.media:
        return [name for name in under("channel:", texts) if name in fit.model.features]
    with suppress(FitlineError):
        if fit.model.media or not values_property(fit.model):
            return [channel.name for channel in channels_of(fit.model, None, None)]
    return []


def _page(request: Request, view: View, texts: dict[str, str] | None = None) -> Response:
    """What was entered belongs to one model, so that no limit binds another's plan unseen."""
    fit, problems, names = view.fit, Problems(), channels(view, texts)
    entered = filled(view.work.entered.get(f"plan:{fit.id}", {}) if texts is None else texts)
    context: dict[str, Any] = {"planner": None, "outcome": None, "best": None}
    if names:
        with problems.at("channels"):
            planner = Planner(
                fit.model, channels=names, **_conditions(fit, names, entered, problems)
            )
            context["planner"] = planner
            if not problems:
                context |= _answers(fit, planner, entered, problems)
    base = view.work.beside(fit).get("plain", fit).model
    offered = offered_channels(base) if fit.upload else offered_channels(fit.model)
    context |= {"names": names, "offered": dict.fromkeys([*offered, *names]), "base": base}
    return page(request, view, "plan", problems, entered=entered, **context)


def _conditions(
    fit: Fit, names: list[str], entered: dict[str, str], problems: Problems
) -> dict[str, Any]:
    """The keywords of a planner, with those of the entered values that can be read."""
    model, options = fit.model, dict[str, Any](limits={}, at={})
    if "periods" in entered:
        with problems.at("periods"):
            periods = number("periods", entered["periods"])
            options["periods"] = Planner(model, channels=names, periods=periods).periods  # type: ignore[arg-type]
    if "band" in entered:
        with problems.at("band"):
            options["band"] = read_share(entered["band"], "band")
    for name, feature in model.features.items():
        ends = entered.get(f"least:{name}"), entered.get(f"most:{name}")
        if name in names and any(ends):
            with problems.at(f"limit:{name}"):
                channels_of(model, names, {name: ends}, options.get("periods", 1))
                options["limits"][name] = ends
        elif name not in names and (text := entered.get(f"at:{name}")):
            with problems.at(f"at:{name}"):
                read_values([feature.column], {name: text})
                options["at"][name] = text
    return options


def _answers(
    fit: Fit, planner: Planner, entered: dict[str, str], problems: Problems
) -> dict[str, Any]:
    """A channel whose box is empty keeps its current spend."""
    spend, answers = {}, dict[str, Any]()
    for name in planner.names:
        with problems.at(f"x:{name}"):
            if text := entered.get(f"x:{name}"):
                spend[name] = read_spend(fit.model, name, text, name)
    if not problems:
        with problems.at("spend"):
            answers["outcome"] = planner.outcome(spend)
    question = tuple(pair for pair in entered.items() if not pair[0].startswith("x:"))
    with problems.at("amount"):  # kept, so that moving a slider does not search again
        answers["best"] = fit.kept(_best, planner.names, question, current_language())
    return answers


def _best(
    fit: Fit, names: tuple[str, ...], question: tuple[tuple[str, str], ...], _language: str
) -> Allocation:
    entered = dict(question)
    conditions = _conditions(fit, list(names), entered, Problems())
    planner, by_region = Planner(fit.model, channels=names, **conditions), "by_region" in entered
    search = {"goal": planner.for_goal, "margin": planner.for_margin}.get(entered.get("ask", ""))
    if search and "amount" not in entered:
        raise FitlineError(_("Type an amount to see the plan."))
    return (search or planner.best)(
        entered.get("amount", planner.usual_budget), by_region=by_region
    )


@router.get("")
def show(request: Request, view: Viewed) -> Response:
    return waiting(request, view, "plan") or _page(request, view)


@router.post("")
def change(request: Request, view: Viewed, texts: Texts) -> Response:
    view.work.entered[f"plan:{view.fit.id}"] = texts
    return _page(request, view, texts)


@router.post("/fit")
def fit_channels(view: Viewed, texts: Texts) -> Response:
    """Every channel gets its curve and carry-over here, so a change of channels is a new fit."""
    fit, given = view.fit, filled(texts)
    added: dict[str, Any] = {"channels": tuple(under("channel:", texts))}
    added |= {name: given[name] for name in MEDIA_OPTIONS if name in given}
    chosen = fit.chosen or {"target": fit.model.target, **fit.reading}
    view.work.start("plan", fit.file, chosen, {"channels": added})
    return go(view.latest("/plan"))


@router.get("/curves")
def curves(
    view: Viewed, channel: Annotated[list[str], Query()], width: int | None = None
) -> Response:
    return image(lambda: plots.response(view.fit.model, features=channel), width)
