"""What a valuation says, for a terminal or a page: its headline, reasons, grid and notes."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from fitline.errors import listing, suggestion
from fitline.formatting import figure
from fitline.messages import _
from fitline.model import effects
from fitline.model.effects import Attribute, Row, shown, title
from fitline.model.flags import explain_flag
from fitline.model.outline import with_unit
from fitline.model.results.table import Section
from fitline.spelling import Command, Option, listed
from fitline.valuation.addresses import address_text
from fitline.valuation.home import known_of
from fitline.valuation.lines import EARLIER_SALE, Line
from fitline.valuation.options import SaleOptions

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal, Comparable

CELL_WIDTH = 18  # so that five sales fit a wide terminal
SIGNED_DIGITS = 3  # of a value on the page; no valuation is surer than that
MARK = "*"


class Reason(NamedTuple):
    title: str
    value: str
    typical: str
    amount: float  # rounded, so that the printed lines add up


class GridCell(NamedTuple):
    value: str
    adjustment: str = ""
    marked: bool = False


class GridRow(NamedTuple):
    title: str
    home: str
    cells: list[GridCell]  # one for each comparable sale
    kind: str = "attribute"  # or "part" (of the attribute above), "label", "price", "share"
    rate: str = ""


def heading(appraisal: "Appraisal") -> str:
    name = appraisal.name
    return _("Valuation of {name}").format(name=name) if name else _("Valuation of one home")


def basis(appraisal: "Appraisal") -> list[str]:
    """Say as of which day the home is valued, and in what currency."""
    a = appraisal
    day = _("Effective date: {date}, that of the model's latest sale.")
    day = _("Effective date: {date}.") if a.dated else day
    unit = _("Amounts are in the currency and unit of {target}.")
    unit = _("Amounts are in {currency}.") if a.currency else unit
    dates = [day.format(date=a.date)] if a.date else []
    return [*dates, unit.format(target=a.model.target, currency=a.currency)]


def headline(appraisal: "Appraisal", on_page: bool = False) -> tuple[str, list[str]]:
    """Return the value with its currency, and the sentences under it. A page rounds them."""
    a, lines = appraisal, []
    text = rounded if on_page else partial(money, a)
    if a.lower is not None and a.upper is not None:
        lines.append(
            _("{level:g}% prediction interval: {lower} to {upper}").format(
                level=100 * a.level, lower=text(a.lower), upper=text(a.upper)
            )
        )
    lines += basis(a) if on_page else basis(a)[:-1]
    if a.model.design.transform:
        lines.append(_("This is a median: a sale is as likely to be above it as below."))
    return in_currency(a, text(a.value)), lines


def reasons(appraisal: "Appraisal") -> list[Reason]:
    """Return a line for each attribute that was given, and one for all that were not.

    Only the sum of the latter means much: the value allows for all that they could be.
    """
    a = appraisal
    given = [
        line
        for line in a.attributions
        if line == EARLIER_SALE or not set(a.lines.parts(line)).issubset(a.assumed)
    ]
    rest = [amount for line, amount in a.attributions.items() if line not in given]
    amounts = footed(a, a.typical_value, [*(a.attributions[line] for line in given), sum(rest)])
    lines = [_reason(a, line, amount) for line, amount in zip(given, amounts, strict=False)]
    if rest:
        lines.append(Reason(_("Not given, inferred from the rest"), "", "", amounts[-1]))
    return lines


def _reason(a: "Appraisal", line: Line, amount: float) -> Reason:
    parts = [part for part in a.lines.parts(line) if part not in a.assumed]

    def values(row: Row) -> str:
        texts = []
        for part in parts:
            text = shown(a.model, part, row)
            is_bare_number = len(parts) > 1 and len(part) == 1 and not text[:1].isalpha()
            texts.append(f"{part[0]} {text}" if is_bare_number else text)
        return "; ".join(texts)

    typical = values(a.typical)
    if len(line) > 1 and line[0] in a.lines.location:  # typical parts need not be one real place
        typical = _("a place of middling price")
    name = title(parts[0]) if len(parts) == 1 else a.lines.title(line)
    return Reason(name, values(a.home), typical, amount)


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
        values = "; ".join(f"{title(t)} = {shown(model, t, a.home)}" for t in a.assumed)
        if model.design.imputes:
            text = _("Not given, so inferred from the rest, which widens the interval: {values}.")
            values = listing((name for names in a.assumed for name in names), len(a.home))
        lines.append(text.format(values=values))
    if a.unused:
        lines.append(_("The model does not use {names}.").format(names=listing(a.unused)))
    if codes := a.lines.priced_codes:
        text = _(
            "The model takes {names} for a quantity, though it looks like the code of a place. "
            "Fit with {auto}, or declare it a category."
        )
        lines.append(text.format(names=listing(codes), auto=Option("auto", True)))
    if a.comparables == []:
        lines.append(_("No sale can be compared, as of this date and within your limits."))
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
        table.append([line.title, *values, money(a, line.amount, True)])
    table.append([_("Value of this home"), "", "", money(a, a.value)])
    opening = [*filter(None, [a.name]), f"{a.model.target} = {worth}", *lines]
    sales = _grid_as_text(a) if a.comparables else []
    return [opening, table, sales, reconciliation(a) + footnotes(a), overrules(a), a.notes]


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
            if row.rate or any(cell.adjustment.strip("0.") for cell in row.cells):
                table.append([f"  {row.rate}", "", *amounts])
        else:
            table.append([f"{row.title}, {row.rate}" if row.rate else row.title, "", *amounts])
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


def grid(appraisal: "Appraisal") -> list[GridRow]:
    """Return the adjustment grid, with a column for each comparable sale."""
    a, sales = appraisal, appraisal.comparables
    if not sales:
        return []
    rows = [*identities(a), _prices(a, _("Sale price"), [s.price for s in sales])]
    starts, lines = [sale.price for sale in sales], grid_lines(a)
    if a.date:
        time = lines.pop(0)
        rows += _line(a, sales, time, [footed(a, s.price, [s.adjustments[time]])[0] for s in sales])
        rows += _index(sales) if a.by_index else []
        starts = [sale.price + sale.adjustments[time] for sale in sales]
        rows.append(_prices(a, _("Price, adjusted for time"), starts))
    amounts = [
        footed(a, start, [sale.adjustments[line] for line in lines])
        for start, sale in zip(starts, sales, strict=True)
    ]
    for index, line in enumerate(lines):
        rows += _line(a, sales, line, [own[index] for own in amounts])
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
    if a.assumed or any(len(known_of(sale.home)) < len(sale.home) for sale in a.comparables):
        lines.append(_("A sale is adjusted only for what is known of both homes."))
    if a.dated:
        lines.append(_("Sales after {date} were not considered.").format(date=a.date))
    if a.screened:
        text = _("Screened out as not market sales: {count:,} of the rows. {screen} lists them.")
        lines.append(text.format(count=a.screened, screen=Command("screen")))
    return lines


def overrules(appraisal: "Appraisal") -> list[str]:
    """Return a sentence for each way in which the appraiser overruled fitline."""
    a, choices = appraisal, appraisal.choices
    reach = _("Only sales within {what} km were considered.")
    if not a.in_kilometres:
        reach = _("Only sales within {what}, in the unit of the coordinates, were considered.")
    limits = {reach: choices.max_distance}
    limits[_("Only sales of the last {what} months were considered.")] = choices.max_months
    lists = {
        _("Data rows that the appraiser chose: {what}."): choices.chosen,
        _("Of those, screening takes these for no market sales: {what}."): choices.screened,
        _("Data rows that the appraiser rejected: {what}."): choices.rejected,
        _("The appraiser's own rates, in the grid but not in the model's value: {what}."): [
            f"{rate.name} {rate.text(a.model)}" for rate in choices.rates
        ],
        _("The screening of these sales was overruled with {what}."): _given(a.sales.options)
        if a.sales
        else (),
        _("The model was fitted with {what}."): _given(SaleOptions.of(a.model.settings)),
    }
    said = [(text, f"{limit:g}") for text, limit in limits.items() if limit is not None]
    said += [(text, ", ".join(map(str, items))) for text, items in lists.items() if items]
    return [text.format(what=what) for text, what in said]


def _given(options: SaleOptions) -> list[Option]:
    """Return the options that were given, as their user would type them."""
    given = ((name, value) for name, value in vars(options).items() if value not in (None, ()))
    return [Option(name, listed(v) if isinstance(v, tuple) else v) for name, v in given]


def _brackets(appraisal: "Appraisal") -> Iterator[str]:
    found = appraisal.brackets
    if both := [name for name, brackets in found.items() if brackets]:
        yield _("The sales bracket this home in {names}.").format(names=listing(both))
    if one := [name for name, brackets in found.items() if not brackets]:
        text = _("All of the sales lie on one side of this home in {names}, so rely on them less.")
        yield text.format(names=listing(one))


def grid_lines(a: "Appraisal") -> list[Line]:
    """Return the grid's lines in order: time, location, size, and then from the largest down."""
    sales = a.comparables or []
    size = {t: max(abs(s.adjustments[t]) / s.price for s in sales) for t in sales[0].adjustments}
    leading = [a.lines.of(n) for n in (a.lines.date, *a.lines.location[:1], a.lines.size) if n]
    ranked = sorted(size, key=lambda line: (-size[line], line))
    return [line for line in dict.fromkeys(leading + ranked) if line in size]


def _line(
    a: "Appraisal", sales: list["Comparable"], line: Line, amounts: list[float]
) -> list[GridRow]:
    """Return a row with the adjustments, and one under it for each column if there are several."""
    details = part_rows(a, line)
    head = details.pop() if len(details) == 1 else GridRow("", "", [GridCell("")] * len(sales))
    cells = [
        GridCell(cell.value, money(a, amount, True), line in sale.large)
        for cell, sale, amount in zip(head.cells, sales, amounts, strict=True)
    ]
    return [GridRow(line_title(a, line), head.home, cells, rate=rate_text(a, line)), *details]


def line_title(a: "Appraisal", line: Line) -> str:
    """Name a line of the grid by its one quantity that is known, or else as a whole."""
    return a.quantity(line) or a.lines.title(line)


def part_rows(a: "Appraisal", line: Line) -> list[GridRow]:
    """Return a row of values for each of the line's attributes. None is assumed."""

    def text(part: Attribute, row: Row) -> str:
        if part[0] in a.model.features:
            return shown(a.model, part, row)
        return str(row[part[0]]) or _("unknown")

    rows = []
    for part in a.lines.parts(line):
        if part[0] not in (*a.known, *a.lines.location):  # a sale's place is its address too
            continue
        cells = [GridCell(text(part, sale.home)) for sale in a.comparables or ()]
        name = _("Coordinates") if len(part) > 1 else part[0]
        rows.append(GridRow(name, text(part, a.known) if part[0] in a.known else "", cells, "part"))
    return rows


def rate_text(a: "Appraisal", line: Line) -> str:
    """Return the appraiser's rates for the line, or else the model's mean rate, if it has one."""
    if own := a.own_rates(line):
        texts = ", ".join(f"{rate.name} {rate.text(a.model)}" for rate in own)
        return _("own rate: {rate}").format(rate=texts.removeprefix(f"{line[0]} "))
    if not (rate := a.rates.get(a.quantity(line) or "")) or not is_adjusted(a, line):
        return ""
    return _("about {rate} a unit").format(rate="+" * (rate > 0) + figure(float(f"{rate:.3g}"), 3))


def is_adjusted(a: "Appraisal", line: Line) -> bool:
    """Whether any amount on this line of the grid is large enough to be printed."""
    digits = effects.decimals(a.model)
    return any(round(sale.adjustments[line], digits) for sale in a.comparables or ())


def _index(sales: list["Comparable"]) -> list[GridRow]:
    indices = [sale.index for sale in sales]
    if not any(indices):
        return []
    cells = [GridCell(f"{index.sold:.1f} → {index.now:.1f}" if index else "") for index in indices]
    return [GridRow(_("Market index"), "", cells, "part")]


def identities(a: "Appraisal") -> list[GridRow]:
    """Return the rows that say which sale each is, and how far it lies."""
    sales = a.comparables or []
    named = {_("Data row"): [str(sale.row) for sale in sales]}
    ours = a.labels | {_("Address"): address_text(a.address)}
    if a.address:
        named[_("Address")] = [address_text(sale.address) for sale in sales]
    for name in dict.fromkeys(n for sale in sales for n in sale.labels if n not in a.address):
        named[name] = [sale.labels.get(name, "") for sale in sales]
    if a.lines.is_mapped(a.known):
        name = _("Distance, km") if a.in_kilometres else _("Distance, in the map's unit")
        form = ".2f" if a.in_kilometres else ",.0f"
        named[name] = ["" if s.distance is None else format(s.distance, form) for s in sales]
    return [
        GridRow(name, ours.get(name, ""), list(map(GridCell, texts)), "label")
        for name, texts in named.items()
    ]


def _prices(appraisal: "Appraisal", name: str, prices: list[float]) -> GridRow:
    return GridRow(name, "", [GridCell(money(appraisal, price)) for price in prices], "price")


def money(appraisal: "Appraisal", amount: float, signed: bool = False) -> str:
    return effects.money(appraisal.model, amount, signed)


def rounded(amount: float) -> str:
    """Return the amount to as many digits as an appraiser would sign."""
    return figure(float(f"{amount:.{SIGNED_DIGITS}g}"), SIGNED_DIGITS)


def in_currency(appraisal: "Appraisal", text: str) -> str:
    """Put a sign such as $ or S$ before the amount, and a word after it."""
    unit = str(appraisal.currency or "")
    return unit + text if unit and unit[-1] in "$£€¥₹₩" else with_unit(text, unit)


def footed(appraisal: "Appraisal", start: float, exact: list[float]) -> list[float]:
    """Round the amounts so that they still lead from `start` to the total."""
    digits = effects.decimals(appraisal.model)
    amounts = [round(amount, digits) for amount in exact]
    short = round(start + sum(exact), digits) - round(start, digits) - sum(amounts)
    step = math.copysign(10.0**-digits, short)
    nearest = sorted(
        range(len(exact)), key=lambda p: (not exact[p], (amounts[p] - exact[p]) / step)
    )
    for index in nearest[: round(short / step)]:
        amounts[index] += step
    return amounts
