"""The fitted line among the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.arrays import Floats
from fitline.design.block import levels_of
from fitline.drawing.sheet import Sheet, check_panels
from fitline.drawing.style import GREEN, LINE, RED, draw_rows, name_axis, short
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.inputs import batches_of
from fitline.model.model import Model
from fitline.model.outline import equation
from fitline.model.prediction import Interval, Request, predict_batch
from fitline.plots.holding import Holding, chosen
from fitline.plots.relations import hidden_note, level_axis
from fitline.plots.sample import DRAWN_ROWS, sample_for
from fitline.plots.scenes import caption

MAX_PANELS, GRID = 6, 120


def fit(
    model: Model,
    data: Any,
    y: Any = None,
    *,
    features: Sequence[str] | None = None,
    new: Any = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The rows, the fit and its bands along each feature, and predictions for the rows of `new`.

    With several features the others are held typical, and each point is adjusted to match.
    """
    request = Request(level)
    names = chosen(model, features, MAX_PANELS)
    check_panels(len(names), len(names))
    sample = sample_for(model, data, y, influence=False).thinned()
    holding = Holding(model, sample)
    fresh = None if new is None else _new_rows(model, new)
    sheet, notes = Sheet(ax, len(names)), []
    sheet.share_target(model.design.target, sample.target)
    for panel, name in zip(sheet.axes, names, strict=True):
        if name in model.design.measured:
            x, at = sample.batch.numbers[name], fresh.numbers[name] if fresh else np.empty(0)
            name_axis(panel.xaxis, model.features[name].column, x)
            both = np.concatenate([x, at])
            grid = np.linspace(np.fmin.reduce(both), np.fmax.reduce(both), GRID)
            varied = Batch(0, GRID, {name: grid})
        else:
            x, varied = level_axis(panel, sample.batch, name)
            grid = np.arange(varied.size, dtype=float)
            at = _level_places(fresh, varied, name) if fresh else np.empty(0)
        shown = ~np.isnan(x)
        draw_rows(panel, sample.test[shown], x[shown], holding.adjusted([name])[shown])
        _line(panel, model, grid, holding.rows(varied), request, name in model.design.measured)
        if fresh:
            look = {"marker": "*", "s": 150, "color": GREEN, "edgecolors": "white", "zorder": 5}
            panel.scatter(
                at, model.predict(fresh), label=_("New predictions"), linewidths=0.5, **look
            )
        notes += [] if shown.all() else [hidden_note()]
    title = _("How {target} changes with each feature").format(target=short(model.target))
    if not features and len(names) < len(model.features):
        notes.append(
            _("Of {count:,} features, {shown} of the strongest are shown.").format(
                count=len(model.features), shown=len(names)
            )
        )
    if len(model.terms) == 1:
        title = equation(model)
    elif fresh and len(model.features) > 1:
        notes.append(_("New predictions use all their own features, so they can lie off the line."))
    return sheet.finish(title, " ".join([caption(holding, names[:1]), *dict.fromkeys(notes)]))


def _line(ax: Axes, model: Model, x: Floats, rows: Batch, request: Request, joined: bool) -> None:
    """A line in its bands, or for levels a mark in its bars."""
    percent = f"{100 * (request.level or 0):g}%"
    bands: dict[Interval, str] = {"prediction": _("{level} prediction interval")}
    if model.noise.inverse_gram:
        bands["confidence"] = _("{level} confidence interval")
    centre = model.predict(rows)
    if joined:
        ax.plot(x, centre, color=LINE, linewidth=2, label=_("Fit"), zorder=4)
    else:
        ax.hlines(centre, x - 0.36, x + 0.36, color=LINE, linewidth=2, label=_("Fit"), zorder=4)
    for (interval, label), alpha in zip(bands.items(), (0.1, 0.2), strict=False):
        result = predict_batch(model, rows, Request(request.level, interval))
        look: dict[str, Any] = {
            "color": RED,
            "alpha": alpha,
            "linewidth": 0,
            "label": label.format(level=percent),
        }
        if np.isnan(result.lower).all():
            continue
        if joined:
            ax.fill_between(x, result.lower, result.upper, zorder=1, **look)
        else:
            ax.bar(x, result.upper - result.lower, 0.72, result.lower, zorder=1, **look)
            ax.use_sticky_edges = False


def _new_rows(model: Model, new: Any) -> Batch | None:
    batches: list[Batch] = []
    for batch in batches_of(model, new)():
        batches.append(batch)
        if sum(part.size for part in batches) > DRAWN_ROWS:
            raise FitlineError(
                _("Up to {most:,} new rows can be drawn. Give fewer.").format(most=DRAWN_ROWS)
            )
    return Batch.joined(batches) if batches else None


def _level_places(rows: Batch, drawn: Batch, name: str) -> Floats:
    """Where on the axis each of `rows` belongs; NaN for a level that is not on it."""
    codes, keys, _labels = levels_of(drawn, name)
    places = {keys[code]: place for place, code in enumerate(codes.tolist())}
    codes, keys, _labels = levels_of(rows, name)
    return np.array([places.get(key, np.nan) for key in keys])[codes]
