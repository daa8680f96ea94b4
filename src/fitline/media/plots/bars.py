"""A market's channels side by side: their returns, their contributions and a plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.arrays import Floats
from fitline.drawing.sheet import Sheet, is_narrow
from fitline.drawing.style import BLUE, FAINT, INK, MUTED, ORANGE, SMALL, short
from fitline.formatting import amount, figure
from fitline.media.attribution import attribute
from fitline.media.results import Allocation
from fitline.media.returns import Returns, returns_of
from fitline.messages import _
from fitline.model.effects import signed
from fitline.model.model import Model

ROW_HEIGHT = 0.4  # inches
MIN_REMAINDER = 5e-4  # of the total: a smaller one would be labelled 0.0%
DIAMOND: dict[str, Any] = {"marker": "D", "color": ORANGE, "edgecolor": "white", "zorder": 3}


def returns(model: Model, data: Any, *, level: float = 0.95, ax: Axes | None = None) -> Figure:
    """Each channel's return on its spend, the highest first. `data` may be `fitline.returns`'."""
    found = _returns(model, data, level)
    known = [(c.roi, name, c) for name, c in found.channels.items() if c.roi]
    ranked = sorted(known, key=lambda item: -item[0].value)
    sheet, panel, rows = _rows(ax, [name for _roi, name, _channel in ranked])
    interval = found.interval_heading()
    for row, (roi, _name, channel) in zip(rows, ranked, strict=True):
        colour, label = (FAINT, _("Return in doubt")) if channel.cautions else (BLUE, _("Return"))
        panel.barh(row, roi.value, 0.62, color=colour, alpha=0.75, label=label)
        if roi.lower is not None and roi.upper is not None:
            panel.plot([roi.lower, roi.upper], [row, row], color=INK, linewidth=1.2, label=interval)
        if marginal := channel.marginal_return:
            panel.scatter(marginal.value, row, 46, label=_("Marginal return"), **DIAMOND)
        _write(panel, roi.value, row - 0.22, figure(roi.value, 3))  # above the interval's line
    panel.margins(x=0.1)
    panel.set_xlabel(_("{target} for each unit spent").format(target=short(found.target, 24)))
    caption = _("Where two channels' lines overlap much, the data cannot tell which does better.")
    return sheet.finish(_("Return by channel"), caption)


def waterfall(model: Model, data: Any, *, ax: Axes | None = None) -> Figure:
    """From the parts of the base, through what each channel added, to the actual total."""
    found = _returns(model, data)
    steps, total = [(name, part.value) for name, part in found.sources()], found.total
    colours = [FAINT] * len(found.base_parts) + [BLUE] * len(found.channels)
    if abs(rest := total - sum(value for _name, value in steps)) > MIN_REMAINDER * abs(total):
        steps, colours = [*steps, (_("Remainder"), rest)], [*colours, ORANGE]
    names = [name for name, _value in steps]
    sheet, panel, rows = _rows(ax, [*names, _("Expected") if found.actual is None else _("Actual")])
    values = np.array([value for _name, value in steps])
    starts, values = np.append(values.cumsum() - values, 0), np.append(values, total)
    panel.barh(rows, values, 0.62, starts, color=[*colours, MUTED])
    for row, start, value in zip(rows, starts, values, strict=True):
        share = f"{value / total:.1%}" if total > 0 else ""
        text = signed(value) if 0 < row < rows[-1] else amount(value)
        if share:
            text = share if is_narrow() else f"{text} ({share})"
        _write(panel, max(start, start + value), row, text)
    panel.set_xlim(min(starts.min(), 0), 1.38 * (starts + values).max())
    panel.tick_params(bottom=False, labelbottom=False)
    panel.xaxis.grid(False)
    panel.spines["bottom"].set_visible(False)
    title = _("Where {target} came from").format(target=found.target)
    notes = [_("The pale bars make up the base: what would have come with no spend at all.")]
    if ORANGE in colours:
        notes.append(_("The remainder is what the model does not explain."))
    return sheet.finish(title, " ".join(notes))


def split(plan: Allocation, *, ax: Axes | None = None) -> Figure:
    """Each channel's spend in a plan, beside its current spend."""
    ranked = sorted(plan.channels.items(), key=lambda item: -item[1].spend)
    sheet, panel, rows = _rows(ax, [name for name, _share in ranked], 1.3)
    old, new = np.array([(share.current, share.spend) for _name, share in ranked]).T
    panel.barh(rows - 0.18, old, 0.34, color=FAINT, label=_("Current"))
    panel.barh(rows + 0.18, new, 0.34, color=BLUE, label=_("Best split"))
    for row, (_name, share) in zip(rows, ranked, strict=True):
        _write(panel, share.spend, row + 0.18, share.change_text())
    panel.margins(x=0.12)
    panel.set_xlabel(_("Spend"))
    return sheet.finish(_("Where the plan moves money"))


def _returns(model: Model, data: Any, level: float = 0.95) -> Returns:
    return data if isinstance(data, Returns) else returns_of(attribute(model, data), level)


def _rows(ax: Axes | None, names: Sequence[str], height: float = 1) -> tuple[Sheet, Axes, Floats]:
    """A panel with a named row for each, from the top."""
    sheet = Sheet(ax, size=(7.5, 0.8 + height * ROW_HEIGHT * len(names)))
    panel, rows = sheet.axes[0], np.arange(len(names), dtype=float)
    panel.set_yticks(rows, [short(name, 14 if is_narrow() else 26) for name in names], color=INK)
    panel.set_ylim(len(names) - 0.45, -0.55)
    panel.yaxis.grid(False)
    return sheet, panel, rows


def _write(panel: Axes, x: float, y: float, text: str) -> None:
    placing: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
    panel.annotate(text, (x, y), (6, 0), fontsize=SMALL, color=INK, **placing)
