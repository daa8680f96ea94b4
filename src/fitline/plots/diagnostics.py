"""The four diagnostic panels of a fit's residuals."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.arrays import Floats
from fitline.design.encoding import encode
from fitline.drawing.sheet import Sheet, panel_title
from fitline.drawing.style import BLUE, INK, LINE, MUTED, RED, SMALL, dots, draw_rows, short
from fitline.messages import _
from fitline.model.influence import Influence, block_influence
from fitline.model.model import Model
from fitline.plots.holding import Holding
from fitline.plots.sample import sample_for

PERFECT_FIT = 1e-24  # the share of variation that rounding alone leaves unexplained
ROWS_A_RUN, MIN_RUNS, MAX_RUNS = 15, 3, 20  # for the local means
RULE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": "--", "zorder": 3}


def residuals(
    model: Model, data: Any, y: Any = None, *, weights: Any = None, ax: Axes | None = None
) -> Figure:
    """Against the fitted values, Q-Q, scale, and leverage with the influential rows named.

    Only least squares on its own rows has leverage. Otherwise the last panel is a histogram.
    """
    sample = sample_for(model, data, y, weights).thinned()
    holding, strong = Holding(model, sample), sample.influential
    fitted, errors, trained = holding.fitted, holding.residuals, ~sample.test
    notes = [sample.caption()]
    if strong:
        design = replace(model.design, clusters=None)  # a sample holds no clusters
        influence = block_influence(model, encode(design, sample.batch.take(trained))[0])
        scaled = influence.studentized
        notes.append(
            _("Of all the fitted rows, those of largest Cook's distance are named by data row.")
        )
    else:
        scaled = errors[trained]
        if model.design.weights:
            scaled = scaled * np.sqrt(sample.batch.numbers[model.design.weights.name][trained])
        scaled = scaled / (np.sqrt(np.mean(scaled**2)) or 1)
    if sample.fitted and model.goodness.rss <= PERFECT_FIT * model.goodness.tss:
        notes.append(_("The fit passes through every row, so any residual is rounding error."))
    if sample.test.any():
        notes.append(_("Test rows are in the first panel only."))
    sheet, known = Sheet(ax, 4), np.isfinite(scaled)
    first, normal, scale, last = sheet.axes
    label = _("Fitted {target}").format(target=short(model.design.target_term.names[0]))
    draw_rows(first, sample.test, fitted, errors)
    first.axhline(0, **RULE)
    _trend(first, fitted[trained], errors[trained])
    first.set(xlabel=label, ylabel=_("Residual"))
    panel_title(first, _("Residuals against fitted values"))
    _quantiles(normal, scaled[known])
    x, size = fitted[trained][known], np.sqrt(np.abs(scaled[known]))
    scale.scatter(x, size, color=BLUE, **dots(len(x)))
    _trend(scale, x, size)
    scale.set(xlabel=label, ylabel=_("√|standardised residual|"), ylim=(0, None))
    panel_title(scale, _("Size of residuals"))
    if strong:
        _leverage(last, model, influence, strong)
    else:
        last.hist(errors[trained], int(np.clip(np.sqrt(len(x)), 5, 50)), color=BLUE, rwidth=0.92)
        last.set(xlabel=_("Residual"), ylabel=_("Rows"))
        panel_title(last, _("Distribution of residuals"))
    return sheet.finish(_("What the fit misses"), " ".join(notes))


def _trend(ax: Axes, x: Floats, y: Floats) -> None:
    """Means over runs of neighbouring rows, which show a bend or a funnel."""
    if (runs := min(len(x) // ROWS_A_RUN, MAX_RUNS)) >= MIN_RUNS:
        parts = np.array_split(np.argsort(x), runs)
        means = ([values[part].mean() for part in parts] for values in (x, y))
        ax.plot(*means, color=LINE, linewidth=1.8, label=_("Local mean"), zorder=4)


def _quantiles(ax: Axes, scaled: Floats) -> None:
    from scipy.special import ndtri

    expected = ndtri((np.arange(len(scaled)) + 0.5) / len(scaled))
    ax.scatter(expected, np.sort(scaled), color=BLUE, **dots(len(scaled))).set_alpha(0.85)
    ax.axline((0, 0), slope=1, **RULE)
    ax.set(xlabel=_("Normal quantile"), ylabel=_("Standardised residual"))
    panel_title(ax, _("Normal Q-Q"))


def _leverage(ax: Axes, model: Model, drawn: Influence, strong: Influence) -> None:
    ax.scatter(drawn.leverage, drawn.studentized, color=BLUE, **dots(len(drawn.rows)))
    ax.axhline(0, **RULE)
    # 4/n is the usual mark for a row worth a look. The strongest row is named in any case.
    cooks = np.nan_to_num(strong.cooks_distance)
    named = np.flatnonzero((cooks > 0) & (cooks >= min(4 / model.goodness.count, cooks.max())))
    x, y = strong.leverage[named], strong.studentized[named]
    look = {"s": 60, "facecolors": "none", "edgecolors": RED, "linewidths": 1.3, "zorder": 4}
    ax.scatter(x, y, label=_("Influential rows"), **look)  # type: ignore[arg-type]
    ax.margins(0.12)
    ax.autoscale_view()
    ax.set(xlabel=_("Leverage"), ylabel=_("Standardised residual"))
    panel_title(ax, _("Influence of each row"))
    _name_points(ax, np.column_stack([x, y]), [str(row) for row in strong.rows[named]])


def _name_points(ax: Axes, points: Floats, names: list[str]) -> None:
    """Each name beside its point, moved up where it would touch another."""
    spots = ax.transLimits.transform(points)
    taken = list(spots)
    for place in np.argsort(spots[:, 1]).tolist():
        side = -1 if spots[place, 0] > 0.6 else 1
        width = 0.02 * len(names[place])
        spot = spots[place] + (side * (0.035 + width / 2), 0)
        while any(
            (
                np.abs(spot - other) < (width / 2 + 0.03 if i < len(spots) else width + 0.02, 0.06)
            ).all()
            for i, other in enumerate(taken)
        ):
            spot[1] += 0.02
        taken.append(spot)
        ax.annotate(
            names[place],
            tuple(points[place]),
            tuple(spot),
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize=SMALL,
            color=INK,
            arrowprops={"arrowstyle": "-", "color": MUTED, "linewidth": 0.6, "shrinkB": 4},
        )
