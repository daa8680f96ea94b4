"""Where a home's comparable sales lie, and the market index."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.arrays import Floats
from fitline.design.coordinates import KM_PER_DEGREE, east_stretch
from fitline.drawing.sheet import Sheet, panel_title
from fitline.drawing.style import (
    BLUE,
    DASHES,
    FAINT,
    GRID,
    INK,
    RED,
    SERIES,
    SMALL,
    name_axis,
    short,
)
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _
from fitline.valuation.market_index import MarketIndex

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal

PAGE_SIZE = (8.0, 3.3)
MARGIN = 0.35  # around the comparables, as a share of the span that they cover
LABEL_POINTS = 10  # how far a number stands from its sale
LABEL_TURN = 2.4  # the golden angle, so that the numbers of sales in one place stand apart


def comparables(appraisal: "Appraisal", *, ax: Axes | None = None) -> Figure:
    """The home and its comparable sales: on a map if it has coordinates, and by size and price."""
    a = appraisal
    if not a.comparables or not a.nearby:
        raise FitlineError(_("There are no comparable sales to draw. Value the home with sales."))
    mapped = a.lines.is_mapped(a.known)
    sheet = Sheet(ax, 1 + mapped, size=PAGE_SIZE)
    if mapped:
        _map(sheet.axes[0], a)
    _prices(sheet.axes[-1], a)
    return sheet.finish(_("Where the sales lie"), _("Prices are as sold, before any adjustment."))


def market_index(index: MarketIndex, *, ax: Axes | None = None) -> Figure:
    """The whole market's index, and each district's."""
    sheet = Sheet(ax, size=PAGE_SIZE)
    panel, dates = sheet.axes[0], index.dates
    panel.plot(dates, index.market, color=INK, linewidth=2.2, label=_("Whole market"), zorder=3)
    looks = list(zip(SERIES[:-1], DASHES, strict=False))
    for rank, (name, values) in enumerate(index.districts.items()):
        if rank < len(looks):
            label = short(f"{index.by} {name}" if name[0] in "_0123456789" else name, 24)
            panel.plot(dates, values, color=looks[rank][0], linestyle=looks[rank][1], label=label)
        else:
            look: dict[str, Any] = {"color": FAINT, "linewidth": 0.7, "zorder": 1.5}
            panel.plot(dates, values, label=_("Other districts"), **look)
    if dates[-1] > index.last_sale:
        panel.axvspan(index.last_sale, dates[-1], color=GRID, zorder=0, label=_("Projected"))
    name_axis(panel.xaxis, Column(_("Date"), "date"), dates)
    return sheet.finish(_("Market index"), " ".join(index.describe()))


def _map(panel: Axes, a: "Appraisal") -> None:
    """In kilometres from the home, or in the data's own units if those are not degrees."""
    assert a.nearby and a.comparables
    north, east = a.lines.coordinates
    degrees = a.in_kilometres
    across = KM_PER_DEGREE * float(east_stretch(float(a.home[north])))
    scales = {east: across, north: KM_PER_DEGREE} if degrees else {east: 1.0, north: 1.0}
    others = [(a.nearby.numbers[n] - float(a.home[n])) * s for n, s in scales.items()]
    sales = [
        np.array([(float(sale.home[n]) - float(a.home[n])) * s for sale in a.comparables])
        for n, s in scales.items()
    ]
    reach = (1 + MARGIN) * (float(np.nan_to_num(np.abs(sales)).max()) or 1)
    panel.set(xlim=(-1.35 * reach, 1.35 * reach), ylim=(-reach, reach), aspect="equal")
    _draw(panel, (0, 0), sales, others)
    panel.set_xlabel(_("km east of the home") if degrees else short(east))
    panel.set_ylabel(_("km north") if degrees else short(north))
    panel_title(panel, _("On the map"))


def _prices(panel: Axes, a: "Appraisal") -> None:
    """Prices against size; with no size, each sale in its turn."""
    assert a.nearby and a.comparables
    model, size = a.model, a.lines.size
    prices = np.array([sale.price for sale in a.comparables])
    if size and size in a.known:
        own = float(a.home[size])
        sizes = np.array([sale.home[size] for sale in a.comparables], float)
        others = [a.nearby.numbers[size], a.nearby.numbers[model.target]]
        name_axis(panel.xaxis, model.features[size].column, sizes)
        panel_title(panel, _("By size and price"))
    else:
        own, sizes, others = 0, np.arange(1.0, len(prices) + 1), []
        panel.set_xticks([])
    panel.set(xlim=_around(np.append(sizes, own)), ylim=_around(np.append(prices, a.value)))
    _draw(panel, (own, a.value), [sizes, prices], others)
    name_axis(panel.yaxis, model.design.target, prices)


def _draw(
    panel: Axes, home: tuple[float, float], sales: list[Floats], others: list[Floats]
) -> None:
    if others:
        panel.scatter(
            others[0], others[1], s=8, color="#D3D8DE", linewidths=0, label=_("Other similar sales")
        )
    panel.scatter(sales[0], sales[1], s=44, color=BLUE, zorder=3, label=_("Comparable sales"))
    panel.scatter(*home, s=170, marker="*", color=RED, zorder=2.5, label=_("This home"))
    placing: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
    for number, point in enumerate(zip(*sales, strict=True), 1):
        turn = number * LABEL_TURN
        offset = LABEL_POINTS * np.cos(turn), LABEL_POINTS * np.sin(turn)
        panel.annotate(str(number), point, offset, color=INK, fontsize=SMALL + 1, **placing)


def _around(values: Floats) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = MARGIN * (high - low or abs(high) / 10 or 1)
    return low - margin, high + margin
