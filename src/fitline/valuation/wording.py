"""What a valuation says, for a terminal or a page: its headline, reasons, grid and notes."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from fitline.errors import listing, suggestion
from fitline.formatting import figure
from fitline.messages import _, ngettext
from fitline.model import effects
from fitline.model.effects import Attribute, Row, decimals, shown, title
from fitline.model.flags import explain_flag
from fitline.model.outline import with_unit
from fitline.model.results.table import Section
from fitline.spelling import Command, Option
from fitline.valuation.lines import AVERAGED, OWN_TREND, Line
from fitline.valuation.rates import Rate

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal, Comparable

SHOWN_LINES = 12  # of a grid, so that it fits one sheet; the smaller ones are summed
CELL_WIDTH = 18  # so that five sales fit a wide terminal
ALL_ROWS = 40  # in a footnote; more than a grid can have, so that every choice is listed
MARK = "*"


class Reason(NamedTuple):
    title: str
    value: str
    typical: str
    amount: float  # rounded, so that the printed lines add up
    assumed: bool


class GridCell(NamedTuple):
    value: str
    adjustment: str = ""
    marked: bool = False


class GridRow(NamedTuple):
    title: str
    home: str
    cells: list[GridCell]  # one for each comparable sale
    kind: str = "attribute"  # or "part" (of the attribute above), "label", "price", "share"
    assumed: bool = False  # whether the home's value was
    rate: str = ""


def headline(appraisal: "Appraisal") -> tuple[str, list[str]]:
    """The value with its unit, and the sentences under it."""
    a, lines = appraisal, []
    if a.lower is not None and a.upper is not None:
        lines.append(
            _("{level:g}% prediction interval: {lower} to {upper}").format(
                level=100 * a.level, lower=money(a, a.lower), upper=money(a, a.upper)
            )
        )
    if a.date:
        text = _("As of {date}.") if a.dated else _("As of {date}, the model's latest sale.")
        lines.append(text.format(date=a.date))
    if a.model.design.transform:
        lines.append(_("This is a median: a sale is as likely to be above it as below."))
    return with_unit(money(a, a.value), a.model.design.target.unit), lines


def reasons(appraisal: "Appraisal", most: int = SHOWN_LINES) -> list[Reason]:
    """A line for each attribute that was given or that matters, and one for all the others."""
    a = appraisal
    listed = [
        line
        for rank, (line, amount) in enumerate(a.attributions.items())
        if not a.is_assumed(line) or (rank < most and round(amount, decimals(a.model)))
    ][: 2 * most]
    if len(a.attributions) <= max(most, len(listed) + 1):
        listed = list(a.attributions)
    amounts = footed(a, a.typical_value, a.attributions, listed)
    lines = [_reason(a, line, amount) for line, amount in zip(listed, amounts, strict=False)]
    if count := len(a.attributions) - len(listed):
        lines.append(Reason(others(count), "", "", amounts[-1], False))
    return lines


def _reason(a: "Appraisal", line: Line, amount: float) -> Reason:
    """Of a line with several columns, each that was assumed says so, unless all were."""
    parts = a.lines.parts(line)
    assumed = bool(parts) and all(part in a.assumed for part in parts)

    def values(row: Row, marking: bool) -> str:
        if len(parts) == 1:
            return shown(a.model, line, row)
        texts = []
        for part in parts:
            bare_number = len(part) == 1 and not shown(a.model, part, row)[:1].isalpha()
            text = f"{part[0]} " * bare_number + shown(a.model, part, row)
            texts.append(assumed_name(text, marking and part in a.assumed))
        return "; ".join(texts)

    home, typical = values(a.home, not assumed), values(a.typical, False)
    if len(parts) > 1 and line[0] in a.lines.location:  # typical parts need not be one real place
        typical = _("a place of middling price")
    return Reason(a.lines.title(line), home, typical, amount, assumed)


def notes(appraisal: "Appraisal") -> list[str]:
    """What to be careful of."""
    a, model = appraisal, appraisal.model
    lines = [_flag(a, flag) for flag in a.flags]
    if a.lower is not None and a.lower < 0 < model.column_stats.extents[model.target].low:
        lines.append(
            _(
                "The interval reaches below zero, where no sale lies: this model is too rough "
                "for such a home. Automatic fitting usually gives a better one."
            )
        )
    if a.assumed:
        text = _("Not given, so assumed typical: {values}. For an interval, fit the model again.")
        if model.design.imputes:
            text = _("Not given, so assumed from the rest, which widens the interval: {values}.")
        values = "; ".join(f"{title(t)} = {shown(model, t, a.home)}" for t in a.assumed)
        lines.append(text.format(values=values))
    if AVERAGED in a.attributions:
        text = _("The value allows for all that these could be, and not for the likeliest alone.")
        lines[-1] += f" {text}"
    if a.unused:
        lines.append(_("The model does not use {names}.").format(names=listing(a.unused)))
    if codes := a.lines.priced_codes:
        text = _(
            "The model takes {names} for a quantity, though it looks like the code of a place. "
            "Fit with {auto}, or declare it a category."
        )
        lines.append(text.format(names=listing(codes), auto=Option("auto", True)))
    if a.comparables == []:
        lines.append(_("None of the sales can be compared, or none is as early as this date."))
    return lines


def sections(appraisal: "Appraisal") -> list[Section]:
    """Return all that a valuation prints."""
    a = appraisal
    worth, lines = headline(a)
    table = [
        [_("Attribute"), _("This home"), _("Typical home"), _("Adds or takes")],
        [_("Value of a typical home"), "", "", money(a, a.typical_value)],
    ]
    for line in reasons(a):
        values = (_clipped(text, 2 * CELL_WIDTH) for text in (line.value, line.typical))
        table.append([assumed_name(line.title, line.assumed), *values, money(a, line.amount, True)])
    table.append([_("Value of this home"), "", "", money(a, a.value)])
    opening = [*filter(None, [a.name]), f"{a.model.target} = {worth}", *lines]
    sales = _grid_as_text(a) if a.comparables else []
    return [opening, table, sales, reconciliation(a) + footnotes(a), a.notes]


def _grid_as_text(appraisal: "Appraisal") -> list[list[str]]:
    count = len(appraisal.comparables or ())
    table = [[_("Comparable sales"), _("This home"), *(f"{n + 1} " for n in range(count))]]
    for row in grid(appraisal):
        marks = [MARK if cell.marked else " " for cell in row.cells]
        values = [_clipped(cell.value) for cell in row.cells]
        if row.kind != "attribute":
            name = "  " * (row.kind == "part") + row.title
            table.append([name, _clipped(row.home), *map(str.__add__, values, marks)])
            continue
        amounts = [cell.adjustment + mark for cell, mark in zip(row.cells, marks, strict=True)]
        if any(values):
            table.append([row.title, _clipped(row.home), *(f"{value} " for value in values)])
        if not any(values):
            table.append([f"{row.title}, {row.rate}" if row.rate else row.title, "", *amounts])
        elif row.rate or any(cell.adjustment.strip("0.") for cell in row.cells):
            table.append([f"  {row.rate}", "", *amounts])
    return table


def _clipped(text: str, width: int = CELL_WIDTH) -> str:
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _flag(appraisal: "Appraisal", flag: str) -> str:
    code, _colon, name = flag.partition(":")
    text = explain_flag(appraisal.model, flag)
    if code != "unseen_level":
        return text
    return f"{text} {suggestion(str(appraisal.home[name]), appraisal.model.features[name].levels)}"


def grid(appraisal: "Appraisal", most: int = SHOWN_LINES) -> list[GridRow]:
    """The adjustment grid: a column for each comparable sale."""
    a, sales = appraisal, appraisal.comparables
    if not sales:
        return []
    rows = [*_identities(a, sales), _prices(a, _("Sale price"), [s.price for s in sales])]
    starts, time = [sale.price for sale in sales], (a.lines.date or "",)
    if a.lines.date:
        moves = [footed(a, s.price, {time: s.adjustments[time]}, [time])[0] for s in sales]
        starts = [sale.price + sale.adjustments[time] for sale in sales]
        rows += _line(a, sales, time, moves)
        rows += _index(sales) if a.by_index else []
        rows.append(_prices(a, _("Price, adjusted for time"), starts))
    rest = [{t: n for t, n in sale.adjustments.items() if t != time} for sale in sales]
    listed = _listed(a, sales, list(rest[0]), most)
    amounts = [footed(a, start, own, listed) for start, own in zip(starts, rest, strict=True)]
    for index, line in enumerate(listed):
        rows += _line(a, sales, line, [own[index] for own in amounts])
    if count := len(rest[0]) - len(listed):
        cells = [GridCell("", money(a, own[-1], True)) for own in amounts]
        rows.append(GridRow(others(count), "", cells))
    net = [GridCell(f"{sale.net:+.1%}", marked=sale.large_total) for sale in sales]
    return [
        *rows,
        _prices(a, _("Adjusted price"), [s.adjusted_price for s in sales]),
        GridRow(_("Net adjustment"), "", net, "share"),
        GridRow(_("Gross adjustment"), "", [GridCell(f"{s.gross:.1%}") for s in sales], "share"),
        GridRow(
            _("Weight in the value"), "", [GridCell(f"{s.weight:.1%}") for s in sales], "share"
        ),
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
        lines.append(
            _("Data rows that the appraiser chose: {rows}.").format(rows=listing(chosen, ALL_ROWS))
        )
    if screened:
        text = _("Of those, screening takes these for no market sales: {rows}.")
        lines.append(text.format(rows=listing(screened, ALL_ROWS)))
    if rejected:
        text = _("Data rows that the appraiser rejected: {rows}.")
        lines.append(text.format(rows=listing(rejected, ALL_ROWS)))
    if rates:
        text = _("The appraiser's own rates, in the grid but not in the model's value: {rates}.")
        lines.append(text.format(rates=_own_rates(a, rates)))
    if a.dated:
        lines.append(_("Sales after {date} were not considered.").format(date=a.date))
    if a.screened:
        text = _("Rows screened out as not market sales: {count:,}. {screen} lists them.")
        lines.append(text.format(count=a.screened, screen=Command("screen")))
    return lines


def assumed_name(name: str, assumed: bool) -> str:
    return _("{name} (assumed)").format(name=name) if assumed else name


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
        head = GridRow(a.lines.title(line), "", [GridCell("")] * len(sales))
    else:
        details, head = [], _part(a, sales, line)
        head = head._replace(title=assumed_name(a.lines.title(line), head.assumed))
    cells = [
        GridCell(cell.value, money(a, amount, True), line in sale.large)
        for cell, sale, amount in zip(head.cells, sales, amounts, strict=True)
    ]
    return [head._replace(cells=cells, kind="attribute", rate=_rate(a, line)), *details]


def _part(a: "Appraisal", sales: list["Comparable"], part: Attribute) -> GridRow:
    assumed = part in a.assumed
    title = assumed_name(_("Coordinates") if len(part) > 1 else part[0], assumed)
    cells = [GridCell(shown(a.model, part, sale.home)) for sale in sales]
    return GridRow(title, shown(a.model, part, a.home), cells, "part", assumed)


def _own_rates(a: "Appraisal", rates: Sequence[Rate]) -> str:
    return listing((f"{rate.name(a.model)} {rate.text(a.model)}" for rate in rates), len(rates))


def _rate(a: "Appraisal", line: Line) -> str:
    if own := [rate for rate in a.choices.rates if rate.column in line]:
        return _("own rate: {rate}").format(rate=_own_rates(a, own).removeprefix(f"{line[0]} "))
    rate = a.rates.get(line[0]) if len(line) == 1 else None
    if not rate:
        return ""
    return _("about {rate} a unit").format(rate="+" * (rate > 0) + figure(float(f"{rate:.3g}"), 3))


def _index(sales: list["Comparable"]) -> list[GridRow]:
    indices = [sale.index for sale in sales]
    if not any(indices):
        return []
    cells = [GridCell(f"{index.sold:.1f} → {index.now:.1f}" if index else "") for index in indices]
    return [GridRow(_("Market index"), "", cells, "part")]


def _identities(a: "Appraisal", sales: list["Comparable"]) -> list[GridRow]:
    named = {_("Data row"): [f"{sale.row:,}" for sale in sales]}
    for name in dict.fromkeys(name for sale in sales for name in sale.labels):
        named[name] = [sale.labels.get(name, "") for sale in sales]
    if any(sale.kilometres is not None for sale in sales):
        distances = ["" if s.kilometres is None else f"{s.kilometres:.2f}" for s in sales]
        named[_("Distance, km")] = distances
    return [
        GridRow(name, a.labels.get(name, ""), list(map(GridCell, texts)), "label")
        for name, texts in named.items()
    ]


def _prices(appraisal: "Appraisal", name: str, prices: list[float]) -> GridRow:
    return GridRow(name, "", [GridCell(money(appraisal, price)) for price in prices], "price")


def money(appraisal: "Appraisal", amount: float, signed: bool = False) -> str:
    return effects.money(appraisal.model, amount, signed)


def others(count: int) -> str:
    """The title of the line that sums those not shown."""
    text = ngettext("{count} other attribute", "{count} other attributes", count)
    return text.format(count=count)


def footed(
    appraisal: "Appraisal", start: float, amounts: dict[Line, float], listed: list[Line]
) -> list[float]:
    """The listed amounts and the sum of the rest, rounded so that they still lead to the total."""
    digits = effects.decimals(appraisal.model)
    exact = [amounts[t] for t in listed] + [sum(n for t, n in amounts.items() if t not in listed)]
    rounded = [round(amount, digits) for amount in exact]
    short = round(start + sum(exact), digits) - round(start, digits) - sum(rounded)
    step = math.copysign(10.0**-digits, short)
    nearest = sorted(
        range(len(exact)), key=lambda p: (not exact[p], (rounded[p] - exact[p]) / step)
    )
    for index in nearest[: round(short / step)]:
        rounded[index] += step
    return rounded
