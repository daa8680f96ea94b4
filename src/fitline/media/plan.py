"""`plan`: the best split of a budget, the budget for a goal or a margin, or plans compared."""

from collections.abc import Mapping, Sequence
from typing import Any

from fitline.errors import FitlineError
from fitline.media.planner import Planner
from fitline.media.results import Allocation, PlanComparison
from fitline.messages import _
from fitline.model.model import Model
from fitline.spelling import Option


def plan(
    model: Model,
    budget: float | str | None = None,
    *,
    goal: float | str | None = None,
    margin: float | str | None = None,
    plans: Any = None,
    channels: Sequence[str] | None = None,
    limits: Mapping[str, Any] | None = None,
    band: float | str | None = None,
    periods: int | None = None,
    by_region: bool = False,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    **reading: Any,
) -> Allocation | PlanComparison:
    """The spend that predicts the most. Give one of:

    budget: the amount to split.
    goal: the target to reach, with the least budget that does.
    margin: the profit on one unit of the target. The budget ends where a unit more stops paying.
    plans: a file, a table or a list of dicts, each of which is compared with the first.

    A budget or a goal may be relative to the present one, as "+10%" is.
    Amounts are for one period, or for the next `periods`, and spend is taken to be kept up.
    Each channel stays within `band` (50%) of its current spend, and within the range seen.
    `limits` replace both, as in {"tv": (0, 200), "radio": ("-20%", None), "print": 10}.
    A channel with a caution stays at current spend unless it has limits. A media model's plan
    whose gain is not sure uses only a part of the band, unless `band` is given.
    `by_region` splits each channel over the regions too. `at` sets columns that are not channels.
    """
    asked = {"budget": budget, "goal": goal, "margin": margin, "plans": plans}
    if sum(value is not None for value in asked.values()) != 1:
        text = _("Give one of {budget}, {goal}, {margin} and a file of plans to compare.")
        raise FitlineError(text, **{name: Option(name) for name in ("budget", "goal", "margin")})
    if (limits or by_region) if plans is not None else any(v is not None for v in reading.values()):
        raise FitlineError(_("Limits go with a budget, and reading options with a file of plans."))
    planner = Planner(
        model, channels=channels, limits=limits, band=band, periods=periods, at=at, level=level
    )
    if goal is not None:
        return planner.for_goal(goal, by_region=by_region)
    if margin is not None:
        return planner.for_margin(margin, by_region=by_region)
    if budget is not None:
        return planner.best(budget, by_region=by_region)
    return planner.compare(plans, **reading)
