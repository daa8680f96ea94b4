"""A slider for each channel, and the best split for a budget, a goal or a margin."""

from collections.abc import Iterable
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
from fitline.messages import _
from fitline.model.model import Model
from fitline.valuation.roles import values_property
from fitline.web.fits import Fit
from fitline.web.forms import Entries, Problems, is_on, number, under
from fitline.web.pages import SHOWN_OR_SENT, go, image, page, waiting
from fitline.web.shelf import Viewed
from fitline.web.work import View

router = APIRouter(prefix="/plan")
MEDIA_OPTIONS = ("time", "region", "holidays")
BY_CHANNEL = {"roi": ("least", "most"), "lift": ("spend", "gain", "error")}  # options' boxes
CONDITIONS = ("periods", "band", "least:", "most:", "at:")  # the fields that shape a planner
ASKS = ("budget", "goal", "margin")  # each has a box of its own
Names = tuple[str, ...]


def channels(view: View) -> Names:
    """A channel model's own; for another, those that are switched on."""
    model = view.fit.model
    return _usual(model) if model.media else _switched_on(view, model.features)


def _usual(model: Model) -> Names:
    with suppress(FitlineError):
        if model.media or not values_property(model):
            return tuple(channel.name for channel in channels_of(model, None, None))
    return ()


def _switched_on(view: View, names: Iterable[str]) -> Names:
    entered, usual = view.entered("plan"), _usual(view.fit.model)
    return tuple(n for n in dict.fromkeys(names) if is_on(entered, f"channel:{n}", n in usual))


def _offered(view: View) -> dict[str, Any]:
    """The columns that may be spend, and the model that has them: a channel model has fewer."""
    base = view.work.beside(view.fit).get("plain", view.fit).model
    offered = dict.fromkeys([*spend_columns(base), *_usual(view.fit.model)])
    others = [name for name in _numbers(base) if name not in offered]
    return {"base": base, "offered": offered, "others": others}


def _channel_options(view: View) -> dict[str, Any]:
    """The keywords of `fit` that the form of channels stands for."""
    entered, columns = view.entered("plan"), _offered(view)
    names = _switched_on(view, [*columns["offered"], *columns["others"]])
    options: dict[str, Any] = {name: entered[name] for name in MEDIA_OPTIONS if name in entered}
    for option, parts in BY_CHANNEL.items():
        for name in names:
            texts = tuple(entered.get(f"{option}_{part}:{name}", "") for part in parts)
            if any(texts):  # a range with no least return starts at 0
                options.setdefault(option, {})[name] = (texts[0] or "0", *texts[1:])
    return {"channels": names, **options}


@router.api_route("", methods=SHOWN_OR_SENT)
def show(request: Request, view: Viewed) -> Response:
    if progress := waiting(request, view, "plan"):
        return progress
    fit, problems, names = view.fit, Problems(), channels(view)
    entered = _shown(view.entered("plan"), fit.model, names)
    context: dict[str, Any] = {"planner": None, "outcome": None, "best": None}
    if names:
        with problems.at("channels"):
            context["planner"] = fit.kept(_planner, names, ())  # for the form, whatever follows
            if _are_readable(fit, names, entered, problems):
                with problems.at("conditions"):
                    context |= _answers(fit, names, entered, problems)
    context |= {"names": names, "wanted": _channel_options(view), **_offered(view)}
    return page(request, view, "plan", problems, **context)


def _shown(entered: dict[str, str], model: Model, names: Names) -> dict[str, str]:
    """Only what has a field for these channels, so that no limit binds a plan unseen."""
    fields = [f"{prefix}:{name}" for name in names for prefix in ("x", "least", "most")]
    fields += [f"at:{name}" for name in model.features if name not in names]
    fields += ["by_region"] if model.media and model.media.region else []
    return {n: entered[n] for n in ("periods", "band", "ask", *ASKS, *fields) if n in entered}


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
    """A channel's box is for one period, whatever their number. If empty, it is current spend."""
    conditions = tuple(pair for pair in entered.items() if pair[0].startswith(CONDITIONS))
    planner, spend = fit.kept(_planner, names, conditions), {}
    answers: dict[str, Any] = {"planner": planner}
    for name in names:
        with problems.at(f"x:{name}"):
            if text := entered.get(f"x:{name}"):
                spend[name] = planner.periods * read_spend(fit.model, name, text, name)
    if not problems:
        with problems.at("spend"):
            answers["outcome"] = planner.outcome(spend)
    ask = entered["ask"] if entered.get("ask") in ASKS else "budget"
    question = ask, entered.get(ask), is_on(entered, "by_region")
    with problems.at(ask):  # kept, so that moving a slider does not search again
        answers["best"] = fit.kept(_best, planner, *question)
    return answers


def _best(_fit: Fit, planner: Planner, ask: str, amount: str | None, by_region: bool) -> Allocation:
    search = {"goal": planner.for_goal, "margin": planner.for_margin}.get(ask)
    if search and not amount:
        raise FitlineError(_("Type an amount to see the plan."))
    return (search or planner.best)(amount or planner.usual_budget, by_region=by_region)


@router.post("/fit")
def fit_channels(view: Viewed) -> Response:
    """Every channel gets its curve and carry-over here, so a change of channels is a new fit."""
    fit = view.fit
    chosen = fit.chosen or {"target": fit.model.target, **fit.reading}
    return go(view.start("plan", fit.file, chosen, {"channels": _channel_options(view)}))


@router.get("/curves")
def curves(
    view: Viewed, channel: Annotated[list[str], Query()], width: int | None = None
) -> Response:
    return image(lambda: plots.response(view.fit.model, features=channel), width)
