"""A slider for each channel, and the best split for a budget, a goal or a margin."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from fitline import plots
from fitline.errors import FitlineError
from fitline.io.cells.typed import read_values
from fitline.media.channels import channels_of, read_spend
from fitline.media.planner import Planner
from fitline.media.results import Allocation
from fitline.media.spend_columns import spend_columns
from fitline.messages import _, current_language
from fitline.model.model import Model
from fitline.valuation.roles import values_property
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts, filled, number, under
from fitline.web.pages import go, image, page, waiting
from fitline.web.shelf import Viewed
from fitline.web.work import View

router = APIRouter(prefix="/plan")
MEDIA_OPTIONS = ("time", "region", "holidays")
CONDITIONS = ("periods", "band", "least:", "most:", "at:")  # the fields that shape a planner
Names = tuple[str, ...]
Entries = tuple[tuple[str, str], ...]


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
    fit, problems, names = view.fit, Problems(), tuple(channels(view, texts))
    entered = filled(view.work.entered.get(f"plan:{fit.id}", {}) if texts is None else texts)
    context: dict[str, Any] = {"planner": None, "outcome": None, "best": None}
    if names:
        with problems.at("channels"):
            context["planner"] = fit.kept(_planner, names, ())  # for the form, whatever follows
            if _are_readable(fit, names, entered, problems):
                with problems.at("conditions"):
                    context |= _answers(fit, names, entered, problems)
    base = view.work.beside(fit).get("plain", fit).model  # a channel model has fewer columns
    offered = dict.fromkeys([*spend_columns(base), *names])
    context |= {"names": names, "offered": offered, "base": base}
    context["others"] = [name for name in _numbers(base) if name not in offered]
    return page(request, view, "plan", problems, entered=entered, **context)


def _numbers(model: Model) -> list[str]:
    """The columns that a user may call spend, though the library would not."""
    leaks = {name for names in model.table_schema.giveaways() for name in names}
    numbers = (f for f in model.features.values() if f.column.kind == "number" and not f.levels)
    return [feature.name for feature in numbers if feature.name not in leaks]


def _limits(entered: dict[str, str]) -> dict[str, tuple[str | None, str | None]]:
    least, most = under("least:", entered), under("most:", entered)
    return {name: (least.get(name), most.get(name)) for name in least | most}


def _are_readable(fit: Fit, names: Names, entered: dict[str, str], problems: Problems) -> bool:
    """Each limit and condition is read alone first, so that a typo is shown beside it."""
    for name, ends in _limits(entered).items():
        for end in filter(None, ends):
            with problems.at(f"limit:{name}"):
                channels_of(fit.model, names, {name: end})
    for name, feature in fit.model.features.items():
        if text := entered.get(f"at:{name}"):
            with problems.at(f"at:{name}"):
                read_values([feature.column], {name: text})
    return not problems


def _planner(fit: Fit, names: Names, conditions: Entries) -> Planner:
    entered = dict(conditions)
    options: dict[str, Any] = {"limits": _limits(entered), "at": under("at:", entered)}
    if "periods" in entered:
        options["periods"] = number("periods", entered["periods"])
    if "band" in entered:
        options["band"] = entered["band"]
    return Planner(fit.model, channels=names, **options)


def _answers(fit: Fit, names: Names, entered: dict[str, str], problems: Problems) -> dict[str, Any]:
    """A channel whose box is empty keeps its current spend."""
    conditions = tuple(pair for pair in entered.items() if pair[0].startswith(CONDITIONS))
    planner, spend = fit.kept(_planner, names, conditions), {}
    answers: dict[str, Any] = {"planner": planner}
    for name in names:
        with problems.at(f"x:{name}"):
            if text := entered.get(f"x:{name}"):
                spend[name] = read_spend(fit.model, name, text, name)
    if not problems:
        with problems.at("spend"):
            answers["outcome"] = planner.outcome(spend)
    question = entered.get("ask", ""), entered.get("amount"), "by_region" in entered
    with problems.at("amount"):  # kept, so that moving a slider does not search again
        answers["best"] = fit.kept(_best, planner, *question, current_language())
    return answers


def _best(
    _fit: Fit, planner: Planner, ask: str, amount: str | None, by_region: bool, _language: str
) -> Allocation:
    search = {"goal": planner.for_goal, "margin": planner.for_margin}.get(ask)
    if search and not amount:
        raise FitlineError(_("Type an amount to see the plan."))
    return (search or planner.best)(amount or planner.usual_budget, by_region=by_region)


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
    least, most = under("roi_least:", given), under("roi_most:", given)
    if known := [name for name in added["channels"] if name in least | most]:
        added["roi"] = {name: (least.get(name, "0"), most.get(name, "")) for name in known}
    chosen = fit.chosen or {"target": fit.model.target, **fit.reading}
    view.work.start("plan", fit.file, chosen, {"channels": added})
    return go(view.latest("/plan"))


@router.get("/curves")
def curves(
    view: Viewed, channel: Annotated[list[str], Query()], width: int | None = None
) -> Response:
    return image(lambda: plots.response(view.fit.model, features=channel), width)
