"""Each channel's response curve."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.design.periods import carriers
from fitline.media.planner import Planner
from fitline.media.results import Curve
from fitline.messages import _
from fitline.model.model import Model
from fitline.plots.relations import check_panels
from fitline.plots.sheet import Sheet
from fitline.plots.style import BLUE, GRID, INK, MUTED, RED, name_axis, short


def response(
    model: Model,
    budget: float | str | None = None,
    *,
    features: Sequence[str] | None = None,
    limits: Mapping[str, Any] | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """What each channel adds to the target. With a `budget`, its best split is marked.

    `features` are the channels, and `limits` those of `fitline.plan`.
    """
    planner = Planner(model, channels=features, limits=limits, level=level)
    check_panels(0, len(planner.channels))
    curves = planner.curves(None if budget is None else planner.best(budget).spend)
    sheet = Sheet(ax, len(curves))
    for panel, curve in zip(sheet.axes, curves, strict=True):
        _draw(panel, curve, level, budget is not None)
        name_axis(panel.xaxis, model.features[curve.channel.name].column, curve.spend)
    sheet.share_target(model.design.target, np.concatenate([curve.added.value for curve in curves]))
    for panel in sheet.axes[:: sheet.columns]:
        panel.set_ylabel(_("Added {target}").format(target=short(panel.get_ylabel(), 24)))
    notes = [
        _("Each curve starts at the channel's least spend, with the others at their usual spend.")
        if budget is None
        else _("Each curve starts at the channel's least spend, with the others at the best split.")
    ]
    if carriers(model.design):
        notes.append(_("Carry-over is included."))
    return sheet.finish(_("What each channel's spend brings"), " ".join(notes))


def _draw(panel: Axes, curve: Curve, level: float, planned: bool) -> None:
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
    panel.axvline(channel.usual, color=INK, linewidth=1, linestyle=":", label=_("Usual spend"))
    if planned:
        at = curve.current, curve.added_at_current
        panel.scatter(*at, color=RED, s=48, zorder=3, label=_("Best split"))
