"""Gradient descent, step by step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fitline.drawing.sheet import Sheet
from fitline.drawing.style import (
    BLUE,
    INK,
    MUTED,
    RED,
    SERIES,
    draw_series,
    log_ticks,
    number_ticks,
    short,
)
from fitline.formatting import figure
from fitline.messages import _
from fitline.model.descent import DescentDetails
from fitline.model.model import Model
from fitline.plots.scenes import Landscape, descent_of, landscape, scale_note

MAX_WEIGHTS = 60
LOG_SCALE_RATIO = 30  # of the highest loss to the lowest
SETTLED_SHARE = 1e-6  # of the way from the start; less is lost in the printed digits
DEPTHS = LinearSegmentedColormap.from_list("depths", ["#FFFFFF", "#CFE3F1", "#5B9FCB"])


def loss(model: Model, *, ax: Axes | None = None) -> Figure:
    """Half the mean squared error at each step, and the lowest that it can be."""
    run = descent_of(model)
    sheet = _by_step(ax, _("Loss"))
    panel = sheet.axes[0]
    panel.plot(run.steps, run.losses, color=BLUE, linewidth=2, label=_("Loss"))
    if run.losses.max() > LOG_SCALE_RATIO * run.losses.min() > 0:
        panel.set(yscale="log", ylabel=_("Loss (log scale)"))
        log_ticks(panel.yaxis)
    lowest = _("Lowest possible, {loss}").format(loss=figure(run.optimal_loss, 4))
    panel.axhline(run.optimal_loss, color=RED, linewidth=1.2, linestyle="--", label=lowest)
    return sheet.finish(_("Loss at each step"), f"{outcome(run)} {scale_note(run)}")


def weights(model: Model, *, ax: Axes | None = None) -> Figure:
    """The bias and each weight at each step, and where least squares has them."""
    run = descent_of(model)
    sheet = _by_step(ax, _("Weight"))
    panel, names = sheet.axes[0], [_("Bias b"), *model.column_map.terms]
    places = np.arange(not run.intercept, len(names))
    notes = [outcome(run), scale_note(run)]
    if len(places) > len(SERIES):
        places = places[np.argsort(-np.abs(run.weights[-1, places]), kind="stable")]
    if len(places) > MAX_WEIGHTS:
        notes.append(_("Only the {count} largest weights are shown.").format(count=MAX_WEIGHTS))
    places = places[:MAX_WEIGHTS]
    draw_series(panel, run.steps, run.weights[:, places], [names[place] for place in places])
    best = run.optimum[places[: len(SERIES)]]
    look = {"marker": "<", "s": 40, "c": list(SERIES[: len(best)]), "zorder": 3}
    panel.scatter(np.full(len(best), 1.02 * run.steps[-1]), best, **look)
    notes.append(_("The triangles mark the least-squares weights."))
    return sheet.finish(_("Weights at each step"), " ".join(notes))


def contour(
    model: Model, *, features: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """The path of the descent over the loss, for two terms or for one and the bias."""
    scene = landscape(model, features)
    sheet = Sheet(ax, size=(7.5, 5))
    filled, _path = draw_landscape(sheet.axes[0], scene)
    bar = sheet.colour_bar(filled, _("Loss"), aspect=30, pad=0.03)
    bar.set_ticks(scene.levels[::2], labels=[figure(level, 3) for level in scene.levels[::2]])
    bar.minorticks_off()
    notes = f"{outcome(descent_of(model))} {scene.caption}"
    return sheet.finish(_("The path of the descent"), notes)


def draw_landscape(ax: Axes, scene: Landscape) -> tuple[Any, Line2D]:
    """Gives the filled contours and the path."""
    grid = scene.grid_x, scene.grid_y, scene.loss
    filled = ax.contourf(*grid, scene.levels, cmap=DEPTHS, norm=BoundaryNorm(scene.levels, 256))
    ax.contour(*grid, scene.levels[1:], colors=BLUE, linewidths=0.5, alpha=0.5)
    look: dict[str, Any] = {"color": RED, "linewidth": 1.4, "marker": "o", "markersize": 2.5}
    (way,) = ax.plot(scene.path_x, scene.path_y, label=_("Descent"), **look)
    start = scene.path_x[0], scene.path_y[0]
    ax.scatter(*start, s=50, facecolors="white", edgecolors=MUTED, label=_("Start"), zorder=3)
    ax.scatter(
        *scene.optimum, s=110, marker="*", color=INK, linewidths=0, label=_("Optimum"), zorder=4
    )
    ax.set(xlim=scene.grid_x[[0, -1]], ylim=scene.grid_y[[0, -1]])
    ax.set(xlabel=short(scene.labels[0], 44), ylabel=short(scene.labels[1], 44))
    ax.grid(False)
    return filled, way


def outcome(run: DescentDetails) -> str:
    """Say by which step the descent settled, however many more it took, or that it has not."""
    text = (
        _("At a rate of {rate:.3g}, the descent converged by step {steps:,}.")
        if run.converged
        else _("At a rate of {rate:.3g}, the descent has not converged by step {steps:,}.")
    )
    away = np.linalg.norm(run.weights - run.weights[-1], axis=1)
    settled = np.argmax(away <= SETTLED_SHARE * away[0]) if run.converged else -1
    return text.format(rate=run.learning_rate, steps=run.steps[settled])


def _by_step(ax: Axes | None, label: str) -> Sheet:
    sheet = Sheet(ax, size=(7.5, 3.9))
    sheet.axes[0].set(xlabel=_("Step"), ylabel=label)
    number_ticks(sheet.axes[0].xaxis, integer=True)
    return sheet
