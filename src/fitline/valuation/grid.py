"""The adjustment grid as rows of text, for a terminal or a page."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fitline.errors import listing
from fitline.formatting import figure
from fitline.messages import _
from fitline.model.effects import Attribute, shown
from fitline.spelling import Command
from fitline.valuation.amounts import footed, money, others
from fitline.valuation.lines import AVERAGED, OWN_TREND, Line

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal, Comparable

SHOWN_LINES = 12
MARK = "*"


class Cell(NamedTuple):
    value: str
    adjustment: str = ""
    marked: bool = False


class GridRow(NamedTuple):
    title: str
    home: str
    cells: list[Cell]  # one for each comparable sale
    kind: str = "attribute"  # or "part" (of the attribute above), "label", "price", "share"
    assumed: bool = False  # whether the home's value was
    rate: str = ""


def grid(appraisal: "Appraisal", most: int = SHOWN_LINES) -> list[GridRow]:
    """The adjustment grid: a column for each comparable sale."""
    a, sales = appraisal, appraisal.comparables
    if not sales:
        return []
    rows = [*_identities(a, sales), _prices(a, _("Sale price"), "", [s.price for s in sales])]
    starts, time = [sale.price for sale in sales], (a.lines.date or "",)
    if a.lines.date:
        moves = [footed(a, s.price, {time: s.adjustments[time]}, [time])[0] for s in sales]
        starts = [sale.price + sale.adjustments[time] for sale in sales]
        rows += _line(a, sales, time, moves)
        rows += _index(sales) if a.by_index else []
        rows.append(_prices(a, _("Price, adjusted for time"), "", starts))
    rest = [{t: n for t, n in sale.adjustments.items() if t != time} for sale in sales]
    listed = _listed(a, sales, list(rest[0]), most)
    amounts = [footed(a, start, own, listed) for start, own in zip(starts, rest, strict=True)]
    for index, line in enumerate(listed):
        rows += _line(a, sales, line, [own[index] for own in amounts])
    if count := len(rest[0]) - len(listed):
        cells = [Cell("", money(a, own[-1], True)) for own in amounts]
        rows.append(GridRow(others(count), "", cells))
    net = [Cell(f"{sale.net:+.1%}", marked=sale.large_total) for sale in sales]
    return [
        *rows,
        _prices(a, _("Adjusted price"), "", [s.adjusted_price for s in sales]),
        GridRow(_("Net adjustment"), "", net, "share"),
        GridRow(_("Gross adjustment"), "", [Cell(f"{s.gross:.1%}") for s in sales], "share"),
        GridRow(_("Weight in the value"), "", [Cell(f"{s.weight:.1%}") for s in sales], "share"),
    ]


def reconciliation(appraisal: "Appraisal") -> list[str]:
    """What the comparable sales indicate together, and how they were weighted."""
    a = appraisal
    if a.indicated_value is None or not a.comparables:
        return []
    prices = [sale.adjusted_price for sale in a.comparables]
    conclusion = _(
        "The comparable sales indicate {price}, against the model's {value}. Their adjusted prices "
        "run from {low} to {high}."
    ).format(
        price=money(a, a.indicated_value),
        value=money(a, a.value),
        low=money(a, min(prices)),
        high=money(a, max(prices)),
    )
    weights = _(
        "The less a sale is adjusted, the more it weighs: at a gross adjustment of 20%, half as "
        "much as at none."
    )
    return [conclusion, weights, *_brackets(a)]


def grid_notes(appraisal: "Appraisal") -> list[str]:
    """The reconciliation, and then the footnotes."""
    return reconciliation(appraisal) + footnotes(appraisal)


def footnotes(appraisal: "Appraisal") -> list[str]:
    a, lines = appraisal, []
    if not a.comparables:
        return []
    if any(sale.large or sale.large_total for sale in a.comparables):
        lines.append(
            _(
                "{mark} One adjustment passes 20% of the sale price, or their total 30%. "
                "Such a sale is weak evidence."
            ).format(mark=MARK)
        )
    chosen, rejected, rates, screened = a.choices
    if chosen:
        lines.append(_("Data rows that the appraiser chose: {rows}.").format(rows=_all(chosen)))
    if screened:
        text = _("Of those, screening takes these for no market sales: {rows}.")
        lines.append(text.format(rows=_all(screened)))
    if rejected:
        text = _("Data rows that the appraiser rejected: {rows}.")
        lines.append(text.format(rows=listing(rejected, 40)))
    if rates:
        text = _("The appraiser's own rates, in the grid but not in the model's value: {rates}.")
        own = [f"{rate.name(a.model)} {rate.text(a.model)}" for rate in rates]
        lines.append(text.format(rates=_all(own)))
    if a.dated:
        lines.append(_("Sales after {date} were not considered.").format(date=a.date))
    if a.screened:
        text = _("Rows screened out as not market sales: {count:,}. {screen} lists them.")
        lines.append(text.format(count=a.screened, screen=Command("screen")))
    return lines


def assumed_name(name: str, assumed: bool) -> str:
    return _("{name} (assumed)").format(name=name) if assumed else name


def _all(items: tuple[int, ...] | list[str]) -> str:
    return listing(items, len(items))


def _brackets(appraisal: "Appraisal") -> Iterator[str]:
    found = appraisal.brackets
    if both := [name for name, brackets in found.items() if brackets]:
        yield _("The sales bracket this home in {names}.").format(names=listing(both))
    if one := [name for name, brackets in found.items() if not brackets]:
        text = _("All of the sales lie on one side of this home in {names}, so rely on them less.")
        yield text.format(names=listing(one))


def _listed(a: "Appraisal", sales: list["Comparable"], lines: list[Line], most: int) -> list[Line]:
    """The lines to show: what is left of time, location, size, and then from the largest down."""
    size = {line: max(abs(s.adjustments[line]) / s.price for s in sales) for line in lines}
    leading = [OWN_TREND] if OWN_TREND in lines else []
    leading += [a.lines.of(name) for name in (*a.lines.location[:1], a.lines.size) if name]
    ranked = sorted(
        lines, key=lambda line: (line == AVERAGED, a.is_assumed(line), -size[line], line)
    )
    ranked = list(dict.fromkeys(leading + ranked))
    needed = {AVERAGED, *(line for sale in sales for line in sale.large)}
    needed |= {a.lines.of(rate.column) for rate in a.choices.rates}
    if len(ranked) == most + 1:
        return ranked
    return [line for rank, line in enumerate(ranked) if rank < most or line in needed]


def _line(
    a: "Appraisal", sales: list["Comparable"], line: Line, amounts: list[float]
) -> list[GridRow]:
    """A row with the adjustments, and one under it for each column if there are several."""
    parts = a.lines.parts(line)
    if len(parts) != 1:
        details = [_part(a, sales, part) for part in parts]
        head = GridRow(a.lines.title(line), "", [Cell("")] * len(sales))
    else:
        details, head = [], _part(a, sales, line)
        head = head._replace(title=assumed_name(a.lines.title(line), head.assumed))
    cells = [
        Cell(cell.value, money(a, amount, True), line in sale.large)
        for cell, sale, amount in zip(head.cells, sales, amounts, strict=True)
    ]
    return [head._replace(cells=cells, kind="attribute", rate=_rate(a, line)), *details]


def _part(a: "Appraisal", sales: list["Comparable"], part: Attribute) -> GridRow:
    assumed = part in a.assumed
    title = assumed_name(_("Coordinates") if len(part) > 1 else part[0], assumed)
    cells = [Cell(shown(a.model, part, sale.home)) for sale in sales]
    return GridRow(title, shown(a.model, part, a.home), cells, "part", assumed)


def _rate(a: "Appraisal", line: Line) -> str:
    if own := [rate for rate in a.choices.rates if rate.column in line]:
        texts = [f"{rate.name(a.model)} {rate.text(a.model)}" for rate in own]
        return _("own rate: {rate}").format(rate=_all(texts).removeprefix(f"{line[0]} "))
    rate = a.rates.get(line[0]) if len(line) == 1 else None
    if not rate:
        return ""
    return _("about {rate} a unit").format(rate="+" * (rate > 0) + figure(float(f"{rate:.3g}"), 3))


def _index(sales: list["Comparable"]) -> list[GridRow]:
    indices = [sale.index for sale in sales]
    if not any(indices):
        return []
    cells = [Cell(f"{index.sold:.1f} → {index.now:.1f}" if index else "") for index in indices]
    return [GridRow(_("Market index"), "", cells, "part")]


def _identities(a: "Appraisal", sales: list["Comparable"]) -> list[GridRow]:
    named = {_("Data row"): [f"{sale.row:,}" for sale in sales]}
    for name in dict.fromkeys(name for sale in sales for name in sale.labels):
        named[name] = [sale.labels.get(name, "") for sale in sales]
    if any(sale.kilometres is not None for sale in sales):
        distances = ["" if s.kilometres is None else f"{s.kilometres:.2f}" for s in sales]
        named[_("Distance, km")] = distances
    return [
        GridRow(name, a.labels.get(name, ""), list(map(Cell, texts)), "label")
        for name, texts in named.items()
    ]


def _prices(appraisal: "Appraisal", name: str, home: str, prices: list[float]) -> GridRow:
    return GridRow(name, home, [Cell(money(appraisal, price)) for price in prices], "price")
