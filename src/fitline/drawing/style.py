"""The look that all pictures share. It is set on each artist, never in Matplotlib's settings."""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator
from rich.cells import cell_len, chop_cells

from fitline.arrays import Floats, Mask
from fitline.drawing.files import PACKAGED_FONT
from fitline.formatting import axis_label, printable
from fitline.io.batch import Column, date_text
from fitline.messages import _

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
LINE = "#A63603"  # a fitted line: darker than the rows of either colour that it crosses
SERIES = (BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", "-", ":", "--", "-.")
INK, MUTED, FAINT, GRID = "#1C2733", "#566270", "#B4BCC5", "#E9ECEF"
SMALL, NORMAL, LARGE = 9, 10.5, 14
SLANT: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}

SYSTEM_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC"),
    *("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "WenQuanYi Zen Hei"),
)


@cache
def families() -> list[str]:
    """Fonts in the order in which a glyph is looked for. A system's fills in rare characters."""
    font_manager.fontManager.addfont(PACKAGED_FONT)
    installed = set(font_manager.get_font_names())
    return ["Fitline Sans", "DejaVu Sans", *[n for n in SYSTEM_FONTS if n in installed][:1]]


def short(text: str, cells: int = 30) -> str:
    """One line of at most this width, in which a Chinese character counts twice."""
    text = printable(text)
    if cell_len(text) <= cells:
        return text
    tail = chop_cells(text[::-1], cells // 3)[0][::-1]  # long names often differ only at the end
    return f"{chop_cells(text, cells - cells // 3 - 2)[0]}…{tail}"


def wrapped(text: str, cells: int) -> str:
    """Lines of about this width."""
    text = printable(text).replace("。 ", "。")
    if cell_len(text) < 1.3 * len(text):
        return textwrap.fill(text, cells)
    lines = "\n".join(chop_cells(text, cells))
    for mark in "，。；、）":  # no line of Chinese starts with punctuation
        lines = lines.replace(f"\n{mark}", f"{mark}\n")
    return lines.strip()


class _Numbers(Formatter):
    """Whole figures with thousands marks, not an offset or a power in the corner."""

    def __call__(self, value: float, _place: int | None = None) -> str:
        return f"{value:,.6g}"

    def format_ticks(self, values: Any) -> list[str]:
        ticks = np.asarray(values, float)
        if len(ticks) < 2 or not (step := np.abs(np.diff(ticks)).min()):
            return [self(tick) for tick in ticks]
        top, decimals = np.abs(ticks).max(), -math.floor(math.log10(step) + 1e-9)
        decimals += not math.isclose(round(step, decimals), step)
        years = ticks.min() >= 1500 and top <= 2200
        style = f"{'' if years else ','}.{max(decimals, 0)}f"
        if not 1e-4 < top < 1e11:
            style = f".{max(math.ceil(math.log10(top)) + decimals, 1)}g"
        return [format(round(tick, decimals) + 0.0, style).replace("-", "−") for tick in ticks]


class _Roomy(MaxNLocator):
    """As many ticks as there is room for, given how long their labels are."""

    def __init__(self, *, integer: bool = False, characters: int = 0) -> None:
        super().__init__(steps=[1, 2, 5, 10] if integer else [1, 2, 2.5, 5, 10], integer=integer)
        self.characters = characters

    def tick_values(self, vmin: float, vmax: float) -> Any:
        axis: Any = self.axis
        box, solid = axis.axes.bbox, axis.axes.name == "3d"
        top, span = max(abs(vmin), abs(vmax)), abs(vmax - vmin) or 1
        digits = 1.3 * math.log10(max(top, 1)) + max(2 - math.log10(span), 0) + 1
        need = 4.8 * (self.characters or min(digits, 14)) + 12
        across = axis.axis_name == "x" or (solid and axis.axis_name == "y")
        room = (box.width / need if across else box.height / 26) * 72 / axis.axes.figure.dpi
        self.set_params(nbins=int(np.clip(room * (0.5 if solid else 1), 2, 6 if solid else 8)))
        return super().tick_values(vmin, vmax)


def dress(ax: Any) -> None:
    """Quiet frame, grid and ticks."""
    ax.tick_params(colors=MUTED, labelsize=SMALL, labelfontfamily=families())
    for axis in (ax.xaxis, ax.yaxis, *([ax.zaxis] if ax.name == "3d" else [])):
        number_ticks(axis)
        axis.label.set(color=INK, fontsize=NORMAL)
        if ax.name == "3d":
            axis.set_pane_color("#F6F8FA")
            axis.line.set_color(FAINT)
            axis._axinfo["grid"].update(color="#DDE2E7")  # only rcParams has a public way
    if ax.name != "3d":
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(FAINT)
        ax.tick_params(color=FAINT, length=3)
        ax.grid(color=GRID, linewidth=0.8)
        ax.set_axisbelow(True)


def number_ticks(axis: Axis, *, integer: bool = False) -> None:
    axis.set_major_locator(_Roomy(integer=integer))
    axis.set_major_formatter(_Numbers())


def log_ticks(axis: Axis) -> None:
    """For an axis on a log scale. Matplotlib's own labels need its math parser."""
    few = np.ptp(np.log10(axis.get_view_interval())) < 2.5
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if few else (1,), numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _place: f"{value:,g}"))
    axis.set_minor_locator(NullLocator())


def name_axis(axis: Axis, column: Column, values: Floats) -> None:
    """A column's name and unit, with ticks that suit its values."""
    axis.set_label_text(short(axis_label(column), 36))
    known = values[np.isfinite(values)]
    number_ticks(axis, integer=bool(np.all(known % 1 == 0)))
    if column.kind == "date" and known.size and np.ptp(known) < 8:
        size = 7 if np.ptp(known) > 0.8 else 10
        axis.set_major_locator(_Roomy(characters=size))
        late = 0.005 * (size == 7)  # a whole year can fall on the last day of December
        axis.set_major_formatter(FuncFormatter(lambda at, _place: date_text(at + late)[:size]))


def name_levels(ax: Axes, name: str, labels: Sequence[str]) -> None:
    """Levels along the x axis, slanted if they would touch."""
    labels = [short(label, 14) for label in labels]
    slanted = len(labels) * (max(map(cell_len, labels)) + 1) > 36
    ax.set_xticks(range(len(labels)), labels, **SLANT if slanted else {})
    ax.set(xlim=(-0.6, len(labels) - 0.4), xlabel=short(name, 36))
    ax.xaxis.grid(False)


def dots(count: int) -> dict[str, Any]:
    """Smaller and fainter markers as rows multiply."""
    return {
        "s": float(np.clip(260 / math.sqrt(count or 1), 6, 40)),
        "alpha": float(np.clip(14 / math.sqrt(count or 1), 0.3, 0.85)),
        "linewidths": 0,
        "rasterized": count > 1000,  # keeps SVG and PDF files small
    }


def draw_rows(ax: Axes, test: Mask, *coordinates: Floats, **more: Any) -> None:
    """Training and test rows, apart in both colour and shape."""
    look, label = dots(len(test)) | more, _("Training rows") if test.any() else _("Observed")
    ax.scatter(*(v[~test] for v in coordinates), color=BLUE, label=label, zorder=2, **look)
    if test.any():
        look |= {"marker": "^", "color": ORANGE, "alpha": min(look["alpha"] + 0.2, 1), "zorder": 2}
        ax.scatter(*(v[test] for v in coordinates), label=_("Test rows"), **look)


def draw_series(ax: Axes, x: Any, columns: Floats, names: Sequence[str]) -> None:
    """A line for each column. The first few have a colour and a dash of their own."""
    for place, (colour, dash, name) in enumerate(zip(SERIES, DASHES, names, strict=False)):
        # A leading underscore would hide a name from the legend.
        label = f" {short(name, 24)}" if name.startswith("_") else short(name, 24)
        ax.plot(x, columns[:, place], color=colour, linestyle=dash, linewidth=1.8, label=label)
    if len(names) > len(SERIES):
        rest = ax.plot(x, columns[:, len(SERIES) :], color=FAINT, linewidth=0.8, zorder=1.5)
        rest[0].set_label(_("Other terms"))
