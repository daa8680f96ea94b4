"""Pictures of the data itself, which need no model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from fitline.arrays import Floats, Mask
from fitline.design.block import levels_of
from fitline.drawing.sheet import Sheet, check_panels, is_narrow
from fitline.drawing.style import INK, NORMAL, SLANT, draw_rows, name_axis, name_levels, short
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.model import Model
from fitline.plots.association import by_association, correlations
from fitline.plots.holding import known_names
from fitline.plots.sample import Sample, sample_data

MAX_CORRELATED, MAX_PANELS, COMMON_LEVELS = 16, 9, 12
DARK_CELL = 0.62  # the |r| past which a cell needs white text
NARROW_CORRELATED, NARROW_SIDE = 6, 2.3  # columns, and the inches that they take


def correlation(
    data: Any,
    target: Any = None,
    *,
    model: Model | None = None,
    features: Sequence[str] | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """A heat map of Pearson's r between the numeric columns. `options` are those of `fit`."""
    sample = sample_data(data, target, model, features, options)
    names = [name for name in _asked(sample, features) if name in sample.batch.numbers]
    names += [sample.columns[-1].name] if sample.targeted else []
    if len(names) < 2:
        raise FitlineError(_("Correlations need two numeric columns. Draw the 'pairs' picture."))
    notes = [sample.caption()]
    narrow = is_narrow()
    most = 2 * MAX_CORRELATED if features else NARROW_CORRELATED if narrow else MAX_CORRELATED
    if len(names) > most:
        notes.append(_left_out_note(sample, most - sample.targeted, len(names) - sample.targeted))
        names = [*_closest(sample, names[:-1], most - 1), names[-1]]
    values = np.column_stack([sample.batch.numbers[name] for name in names])
    if np.isnan(values).any():
        notes.append(_("Each pair uses the rows that have both values."))
    labels, count = [short(name, 12 if narrow else 24) for name in names], len(names)
    longest, side = max(map(cell_len, labels)), float(np.clip(0.46 * count, 3.6, 12))
    side = NARROW_SIDE if narrow else side
    slanted = count * (longest + 1) > 13 * side
    size = (max(side + 0.07 * longest + 1.6, 6), side + 0.4 + 0.05 * longest * slanted)
    sheet = Sheet(ax, size=size)
    panel, matrix = sheet.axes[0], correlations(values)
    image = panel.imshow(matrix, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for (row, column), r in np.ndenumerate(matrix):
        text = "–" if np.isnan(r) else f"{round(r, 2) + 0.0:.2f}".replace("-", "−")
        look = {
            "color": "white" if abs(r) > DARK_CELL else INK,
            "fontsize": min(NORMAL + 1, 20 * side / count),
        }
        panel.text(column, row, text, ha="center", va="center", in_layout=False, **look)
    panel.set_xticks(range(count), labels, **SLANT if slanted else {})
    panel.set_yticks(range(count), labels)
    panel.tick_params(length=0, labelcolor=INK)
    panel.spines[:].set_visible(False)
    panel.grid(False)
    if not narrow:  # each cell has its figure too
        ticks = [-1, -0.5, 0, 0.5, 1]
        sheet.colour_bar(image, _("Correlation coefficient"), aspect=30, pad=0.03, ticks=ticks)
    return sheet.finish(_("How the columns move together"), " ".join(notes))


def pairs(
    data: Any,
    target: Any = None,
    *,
    model: Model | None = None,
    features: Sequence[str] | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The target against each feature. `options`, such as `test_size`, are those of `fit`."""
    whole = sample_data(data, target, model, features, options)
    if not whole.targeted:
        raise FitlineError(_("The 'pairs' picture needs a target. Name one, or give a model."))
    sample, names = whole.thinned(), _asked(whole, features)
    check_panels(len(features or ()), len(names))
    notes, goal = [sample.caption()], sample.columns[-1]
    if not features and len(names) > MAX_PANELS:
        notes.append(_left_out_note(sample, MAX_PANELS, len(names)))
        names = _closest(whole, names, MAX_PANELS)
    sheet, columns = Sheet(ax, len(names)), {column.name: column for column in sample.columns}
    sheet.share_target(goal, sample.target)
    for panel, name in zip(sheet.axes, names, strict=True):
        if name in sample.batch.numbers:
            x = sample.batch.numbers[name]
            name_axis(panel.xaxis, columns[name], x)
        else:
            x = level_axis(panel, sample.batch, name)[0]
        shown: Mask = ~np.isnan(x)
        draw_rows(panel, sample.test[shown], x[shown], sample.target[shown])
        notes += [] if shown.all() else [hidden_note()]
    title = _("{target} against each feature").format(target=short(goal.name))
    return sheet.finish(title, " ".join(dict.fromkeys(notes)))


def level_axis(ax: Axes, batch: Batch, name: str) -> tuple[Floats, Batch]:
    """Name the commonest levels on the axis. Gives each row's place on it, and a row a level."""
    codes, _keys, labels = levels_of(batch, name)
    _present, first, counts = np.unique(codes, return_index=True, return_counts=True)
    rows = first[np.argsort(-counts, kind="stable")[:COMMON_LEVELS]]
    if name in batch.numbers:
        rows = rows[np.argsort(batch.numbers[name][rows])]
    name_levels(ax, name, [labels[code] or _("unknown") for code in codes[rows]])
    places = np.full(codes.max() + 1, np.nan)
    places[codes[rows]] = np.arange(len(rows))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, batch.size)
    return places[codes] + jitter, batch.select([name]).take(rows)


def hidden_note() -> str:
    return _("Gaps, and levels beyond the {count} commonest, are not shown.").format(
        count=COMMON_LEVELS
    )


def _asked(sample: Sample, features: Sequence[str] | None) -> list[str]:
    names = [column.name for column in sample.columns]
    if not sample.targeted:
        return names
    return known_names(features, names[:-1]) if features else names[:-1]


def _closest(sample: Sample, names: list[str], most: int) -> list[str]:
    """The columns that go most with the target, in their own order."""
    kept = (by_association(sample, names) if sample.targeted else names)[:most]
    return [name for name in names if name in kept]


def _left_out_note(sample: Sample, shown: int, count: int) -> str:
    if not sample.targeted:
        return _("Only {shown} of the {count:,} columns are shown.").format(
            shown=shown, count=count
        )
    return _("Of {count:,} features, the {shown} most related to the target are shown.").format(
        shown=shown, count=count
    )
