"""A figure with its panels, title, legend and caption, or the same inside a caller's axes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from rich.cells import cell_len

from fitline.arrays import Floats
from fitline.drawing.files import render
from fitline.drawing.style import (
    INK,
    LARGE,
    MUTED,
    NORMAL,
    SMALL,
    dress,
    families,
    name_axis,
    short,
    wrapped,
)
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _

MARGIN, TITLE_HEIGHT, LEGEND_ROW, CAPTION_LINE = 0.18, 0.5, 0.25, 0.18  # inches
CELLS_AN_INCH = 15.5  # of small text
MIN_PANEL_WIDTH, NARROW, TITLE_LINE = 2.6, 6.0, 0.24  # inches

_max_width = ContextVar("max_width", default=math.inf)


@contextmanager
def max_width(inches: float) -> Iterator[None]:
    """Pictures drawn in this block are no wider. Their panels stack, and text keeps its size."""
    token = _max_width.set(inches)
    try:
        yield
    finally:
        _max_width.reset(token)


def is_narrow() -> bool:
    """Whether there is too little room for long labels, as on a phone."""
    return _max_width.get() < NARROW


class Picture(Figure):
    """A figure that a notebook shows though pyplot does not know of it."""

    description = ""  # its title and caption, as text for readers who cannot see it

    def _repr_png_(self) -> bytes:
        return render(self, "png", self.dpi)


class Sheet:
    """`count` panels in `self.axes`, to draw in and then `finish`."""

    def __init__(
        self,
        ax: Axes | None,
        count: int = 1,
        *,
        columns: int | None = None,
        size: tuple[float, float] | None = None,
        projection: str | None = None,
    ) -> None:
        """`size` is that of all the panels together, in inches."""
        columns = columns or (2 if count == 4 else min(count, 3))
        rows = math.ceil(count / columns)
        self.own = ax is None
        if ax is None:
            size = size or (
                (7.5, 4.4) if count == 1 else (9.6, (10.2 - columns) / 2.5 * rows + 0.1)
            )
            if (room := _max_width.get()) < size[0]:
                columns = min(columns, max(int(room / MIN_PANEL_WIDTH), 1))
                height, rows = size[1] / rows, math.ceil(count / columns)
                size = room, rows * (min(height, room / columns * 0.8) if count > 1 else height)
            self.figure: Figure = Picture(size, dpi=100, facecolor="white", layout="constrained")
            FigureCanvasAgg(self.figure)
            grid = self.figure.add_gridspec(rows, columns)
            self.axes: list[Any] = _panels(self.figure, grid, count, projection)
        else:
            self.figure = ax.get_figure(root=True)  # type: ignore[assignment]
            self.axes = [ax]
            if count > 1 or projection not in (None, ax.name):
                self.axes = _panels(ax.figure, _divided(ax, rows, columns), count, projection)
                ax.remove()
        self.columns = columns
        self.bars: list[Axes] = []
        for panel in self.axes:
            dress(panel)

    def share_target(self, column: Column, values: Floats) -> None:
        """One y axis for all the panels, named at the left of each row."""
        first = self.axes[0]
        for place, panel in enumerate(self.axes):
            if place:
                panel.sharey(first)
            if place % self.columns:
                panel.tick_params(labelleft=False)
            else:
                name_axis(panel.yaxis, column, values)
        first.autoscale_view(scalex=False)  # to what any of them holds already

    def colour_bar(self, artist: Any, label: str, **placing: Any) -> Any:
        bar = self.axes[-1].figure.colorbar(artist, ax=self.axes[-1], **placing)
        bar.outline.set_visible(False)
        bar.set_label(short(label, 40), color=INK, fontsize=NORMAL)
        bar.ax.tick_params(colors=MUTED, labelsize=SMALL, length=0, labelfontfamily=families())
        self.bars.append(bar.ax)
        return bar

    def finish(self, title: str, caption: str = "") -> Figure:
        """Every artist with a label joins one legend."""
        entries: dict[str, Any] = {}
        for panel in self.axes:
            for handle, label in zip(*panel.get_legend_handles_labels(), strict=True):
                entries.setdefault(label, handle)
        entries = entries if len(entries) > 1 else {}
        (self._head_and_foot if self.own else self._beside)(title, caption, entries)
        for part in [self.figure] if self.own else [*self.axes, *self.bars]:
            for text in part.findobj(Text):
                text.set(fontfamily=families(), parse_math=False, usetex=False)
        return self.figure

    def _head_and_foot(self, title: str, caption: str, entries: dict[str, Any]) -> None:
        figure: Any = self.figure
        width, body = figure.get_size_inches()
        cells = int((width - 2 * MARGIN) * CELLS_AN_INCH)
        widths = [cell_len(label) + 8 for label in entries]
        across = len(entries) if sum(widths) <= cells else max(cells // max(widths), 1)
        figure.description = f"{title}. {caption}".strip()
        caption = wrapped(caption, cells)
        title_cells = int(cells * SMALL / LARGE)
        title = wrapped(short(title, title_cells * (1 + is_narrow())), title_cells)
        lower = TITLE_LINE * title.count("\n")
        head = lower + TITLE_HEIGHT + LEGEND_ROW * math.ceil(len(entries) / (across or 1))
        foot = 0.14 + CAPTION_LINE * len(caption.splitlines())
        height, left = head + body + foot, MARGIN / width
        figure.set_size_inches(width, height)
        area = (left / 2, foot / height, 1 - 1.5 * left, body / height)
        figure.get_layout_engine().set(rect=area, w_pad=0.08, h_pad=0.06)
        figure.text(left, 1 - (lower + 0.36) / height, title, fontsize=LARGE, color=INK)
        figure.text(left, 0.1 / height, caption, fontsize=SMALL, color=MUTED, va="bottom")
        if entries:
            corner = (left, 1 - (lower + TITLE_HEIGHT) / height)
            placing = {"loc": "upper left", "bbox_to_anchor": corner, "ncols": across}
            _legend(figure, entries, frameon=False, borderpad=0, borderaxespad=0, **placing)

    def _beside(self, title: str, caption: str, entries: dict[str, Any]) -> None:
        first, last = self.axes[0], self.axes[(len(self.axes) - 1) // self.columns * self.columns]
        if not first.get_title("left"):
            first.set_title(short(title, 60), loc="left", color=INK)
        if entries:
            _legend(first, entries, edgecolor="none")
        cells = int(last.bbox.width * self.columns / self.figure.dpi * CELLS_AN_INCH)
        under = "axes fraction" if last.name == "3d" else ("axes fraction", last.xaxis.label)
        last.annotate(
            wrapped(caption, max(cells, 30)),
            (0, 0),
            (0, -6),
            xycoords=under,
            textcoords="offset points",
            va="top",
            fontsize=SMALL,
            color=MUTED,
        )


def panel_title(ax: Axes, text: str) -> Text:
    return ax.set_title(text, loc="left", fontsize=NORMAL + 0.5, color=INK)


def _legend(parent: Any, entries: dict[str, Any], **placing: Any) -> None:
    look = {"fontsize": SMALL + 0.5, "labelcolor": INK, "handletextpad": 0.5, "columnspacing": 1.4}
    legend = parent.legend(list(entries.values()), list(entries), **look, **placing)
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):  # thousands of rows are drawn too faint for a key
            handle.set(sizes=[max(36, *handle.get_sizes()[:1])], alpha=1)


def _panels(parent: Any, grid: Any, count: int, projection: str | None) -> list[Any]:
    return [parent.add_subplot(grid[place], projection=projection) for place in range(count)]


def _divided(ax: Axes, rows: int, columns: int) -> Any:
    if (place := ax.get_subplotspec()) is None:
        raise FitlineError(
            _("This picture takes the place of its axes, so make them with subplots().")
        )
    return place.subgridspec(rows, columns)


def check_panels(named: int, available: int, most: int = 24) -> None:
    if not available or named > most:
        raise FitlineError(
            _("This picture draws from 1 to {most} features, and has {count}.").format(
                most=most, count=available
            )
        )
