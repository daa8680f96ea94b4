"""Each channel's response curve, and its carry-over."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.drawing.sheet import Sheet, panel_title
from fitline.drawing.style import BLUE, GRID, INK, MUTED, RED, name_axis, number_ticks, short
from fitline.errors import FitlineError
from fitline.media.history import lag_weights
from fitline.media.market import market_of
from fitline.media.periods import carriers
from fitline.media.planner import Planner
from fitline.media.records import periods_text
from fitline.media.results import Allocation, ResponseCurve
from fitline.media.tuning import tuning_of
from fitline.messages import _
from fitline.model.model import Model

SHARED_RATIO = 4  # with a curve so much higher than the typical one, a shared axis would hide them
FADED = 0.02  # the share of an effect that is still to come where its picture ends


def response(
    model: Model,
    budget: float | str | Allocation | None = None,
    *,
    features: Sequence[str] | None = None,
    limits: Mapping[str, Any] | None = None,
    periods: int | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """What each channel adds to the target. A `budget`'s best split, or a plan, is marked.

    `features` are the channels, and `limits`, `periods` and `at` those of `fitline.plan`.
    """
    planner = Planner(model, channels=features, limits=limits, periods=periods, at=at, level=level)
    plan = budget if budget is None or isinstance(budget, Allocation) else planner.best(budget)
    spend = {n: x * planner.periods / plan.periods for n, x in plan.spend.items()} if plan else {}
    curves = planner.curves(spend)
    sheet = Sheet(ax, len(curves))
    for panel, curve in zip(sheet.axes, curves, strict=True):
        _draw(panel, curve, level, budget is not None)
        name_axis(panel.xaxis, model.features[curve.channel.name].column, curve.spend)
    heights = [np.abs(curve.added.value).max() for curve in curves]
    if shared := max(heights) <= SHARED_RATIO * np.median(heights):
        sheet.share_target(model.design.target, np.concatenate([c.added.value for c in curves]))
    for index, (panel, curve) in enumerate(zip(sheet.axes, curves, strict=True)):
        name_axis(panel.yaxis, model.design.target, curve.added.value)
        label = _("Added {target}").format(target=short(panel.get_ylabel(), 24))
        panel.set_ylabel("" if index % sheet.columns else label)
    notes = [
        _("Each curve starts at the channel's least spend, with the others at their usual spend.")
        if budget is None
        else _("Each curve starts at the channel's least spend, with the others at the best split.")
    ]
    if model.media:  # its curves are known down to no spend at all
        text = _("Spend is for {period}, and is taken to be kept up.")
        notes = [text.format(period=periods_text(planner.periods, tuning_of(model)))]
    if carriers(model.design):
        notes.append(_("Carry-over is included."))
    if not shared:
        notes.append(_("Each panel has its own scale."))
    return sheet.finish(_("What each channel's spend brings"), " ".join(notes))


def _draw(panel: Axes, curve: ResponseCurve, level: float, planned: bool) -> None:
    channel, added = curve.channel, curve.added
    panel.axhline(0, color=MUTED, linewidth=0.8)
    panel.plot(curve.spend, added.value, color=BLUE, linewidth=2, label=_("Response"))
    if np.isfinite(added.lower).any():
        label = _("{level:g}% interval").format(level=100 * level)
        look: dict[str, Any] = {"color": BLUE, "alpha": 0.15, "linewidth": 0, "label": label}
        panel.fill_between(curve.spend, added.lower, added.upper, **look)
    for start, end in ((curve.spend[0], channel.seen_low), (channel.seen_high, curve.spend[-1])):
        if start < end:
            panel.axvspan(start, end, color=GRID, zorder=0, label=_("Outside the range seen"))
    panel.axvline(channel.usual, color=INK, linewidth=1, linestyle=":", label=_("Current spend"))
    if planned:
        panel.scatter(
            curve.current, curve.added_at_current, color=RED, s=48, zorder=3, label=_("Best split")
        )


def carryover(model: Model, *, ax: Axes | None = None) -> Figure:
    """How much of each channel's effect has come, in the periods after the spend."""
    factors = carriers(model.design)
    names = market_of(model.design).channels or factors  # a media model's controls have a past too
    carried = {name: factors[name].params for name in names if name in factors}
    decays = {name: params[0] for name, params in carried.items()}
    if not decays:
        raise FitlineError(_("This model has no carry-over to draw."))
    ranges = {p["column"]: p for p in tuning_of(model).parameters() if p["parameter"] == "decay"}
    slowest = max(0.5, *decays.values())
    windows = {name: lag_weights(*(params[2:] or (0, 1))) for name, params in carried.items()}
    lags = np.concatenate([lags for lags, _weights in windows.values()])
    later = np.arange(lags.min(), lags.max() + np.ceil(np.log(FADED) / np.log(slowest)) + 1)
    columns = min(len(decays), 4 if len(decays) in (4, 7, 8) or len(decays) > 9 else 3)
    size = (min(3.2 * columns + 1, 9.6), 2.1 * -(-len(decays) // columns) + 0.3)
    sheet = Sheet(ax, len(decays), columns=columns, size=size)
    for index, (panel, (name, decay)) in enumerate(zip(sheet.axes, decays.items(), strict=True)):
        lags, weights = windows[name]
        working = np.maximum(later[:, None] - lags + 1, 0)  # periods, for each lag's share
        panel.plot(
            later, 1 - decay**working @ weights, color=BLUE, linewidth=2, label=_("Estimate")
        )
        if found := ranges.get(name):
            ends = (1 - found[end] ** working @ weights for end in ("lower", "upper"))
            label = _("{level:g}% interval").format(level=95)
            panel.fill_between(later, *ends, color=BLUE, alpha=0.15, linewidth=0, label=label)
        panel.set(ylim=(0, 1.05), xlabel=_("Periods later"))
        panel.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
        panel.tick_params(labelleft=not index % sheet.columns)
        number_ticks(panel.xaxis, integer=True)
        panel_title(panel, short(name, 22))
    caption = _(
        "The share of the effect that has come, in steps of {period}. Spend whose curve rises "
        "slowly works for longer."
    ).format(period=periods_text(1, tuning_of(model)))
    return sheet.finish(_("How soon spend has its effect"), caption)
