"""What a valuation says, apart from how a terminal or page shows it."""

import math
from typing import NamedTuple

from fitline.errors import listing, suggestion
from fitline.formatting import printable, text_table
from fitline.messages import _, ngettext
from fitline.model import effects
from fitline.model.effects import Attribute, shown, title
from fitline.model.outline import with_unit
from fitline.model.prediction import explain_flag
from fitline.valuation.results import Appraisal, Comparable

SHOWN_LINES = 12
MARK = "*"


class Reason(NamedTuple):
    title: str
    value: str
    typical: str
    amount: float  # rounded, so that the printed lines add up
    assumed: bool


class Cell(NamedTuple):
    value: str
    adjustment: str = ""
    marked: bool = False


class GridRow(NamedTuple):
    title: str
    home: str
    cells: list[Cell]  # one for each comparable sale
    kind: str = "attribute"  # or "label", "price", "share"


def money(appraisal: Appraisal, amount: float, signed: bool = False) -> str:
    return effects.money(appraisal.model, amount, signed)


def headline(appraisal: Appraisal) -> tuple[str, list[str]]:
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


def reasons(appraisal: Appraisal, most: int = SHOWN_LINES) -> list[Reason]:
    """A line for each attribute that was given or that matters, and one for all the others."""
    a, model = appraisal, appraisal.model
    listed = [t for p, t in enumerate(a.attributions) if p < most or t not in a.assumed]
    listed = [t for t in listed if t not in a.assumed or a.attributions[t]][: 2 * most]
    if len(a.attributions) <= max(most, len(listed) + 1):
        listed = list(a.attributions)
    amounts = _footed(a, a.typical_value, a.attributions, listed)
    lines = [
        Reason(title(t), shown(model, t, a.home), shown(model, t, a.typical), n, t in a.assumed)
        for t, n in zip(listed, amounts, strict=False)
    ]
    if others := len(a.attributions) - len(listed):
        lines.append(Reason(_others(others), "", "", amounts[-1], False))
    return lines


def grid(appraisal: Appraisal, most: int = SHOWN_LINES) -> list[GridRow]:
    """The adjustment grid: a column for each comparable sale."""
    a, model, sales = appraisal, appraisal.model, appraisal.comparables
    if not sales:
        return []
    size = {t: max(abs(s.adjustments[t]) / s.price for s in sales) for t in sales[0].adjustments}
    ranked = sorted(size, key=lambda t: (t in a.assumed, -size[t], t))
    marked = {attribute for sale in sales for attribute in sale.large}
    listed = [t for p, t in enumerate(ranked) if p < most or t in marked or len(ranked) == most + 1]
    amounts = [_footed(a, sale.price, sale.adjustments, listed) for sale in sales]
    rows = [*_identities(sales), _prices(a, _("Sale price"), "", [s.price for s in sales])]
    for index, t in enumerate(listed):
        cells = [
            Cell(shown(model, t, sale.home), money(a, own[index], True), t in sale.large)
            for sale, own in zip(sales, amounts, strict=True)
        ]
        name = _("{name} (assumed)").format(name=title(t)) if t in a.assumed else title(t)
        rows.append(GridRow(name, shown(model, t, a.home), cells))
    if others := len(ranked) - len(listed):
        cells = [Cell("", money(a, own[-1], True)) for own in amounts]
        rows.append(GridRow(_others(others), "", cells))
    net = [Cell(f"{sale.net:+.1%}", marked=sale.large_total) for sale in sales]
    return [
        *rows,
        _prices(a, _("Adjusted price"), money(a, a.value), [s.adjusted_price for s in sales]),
        GridRow(_("Net adjustment"), "", net, "share"),
        GridRow(_("Gross adjustment"), "", [Cell(f"{s.gross:.1%}") for s in sales], "share"),
    ]


def grid_notes(appraisal: Appraisal) -> list[str]:
    a = appraisal
    if a.indicated_value is None:
        return []
    lines = [_("The median adjusted price is {price}.").format(price=money(a, a.indicated_value))]
    if any(sale.large or sale.large_total for sale in a.comparables or ()):
        lines.append(
            _(
                "{mark} One adjustment passes 20% of the sale price, or their total 30%. "
                "Such a sale is weak evidence."
            ).format(mark=MARK)
        )
    if a.dated:
        lines.append(_("Sales after {date} were not considered.").format(date=a.date))
    return lines


def notes(appraisal: Appraisal) -> list[str]:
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
        text = _("Not given, so assumed typical, which widens the interval: {values}.")
        if a.from_sales:
            text = _(
                "Not given, so assumed typical of similar sales, which widens the interval: "
                "{values}."
            )
        values = "; ".join(f"{title(t)} = {shown(model, t, a.home)}" for t in a.assumed)
        lines.append(text.format(values=values))
    if a.unused:
        lines.append(_("The model does not use {names}.").format(names=listing(a.unused)))
    if a.comparables == []:
        lines.append(_("None of the sales can be compared, or none is as early as this date."))
    return lines


def as_text(appraisal: Appraisal) -> str:
    a = appraisal
    figure, lines = headline(a)
    table = [
        [_("Attribute"), _("This home"), _("Typical home"), _("Adds or takes")],
        [_("Value of a typical home"), "", "", money(a, a.typical_value)],
    ]
    for line in reasons(a):
        name = _("{name} (assumed)").format(name=line.title) if line.assumed else line.title
        table.append([name, line.value, line.typical, money(a, line.amount, True)])
    table.append([_("Value of this home"), "", "", money(a, a.value)])
    parts = [_lines([f"{a.model.target} = {figure}", *lines]), text_table(table)]
    if a.comparables:
        parts += [text_table(_grid_as_text(a)), _lines(grid_notes(a))]
    return "\n\n".join(filter(None, [*parts, _lines(a.notes)]))


def _grid_as_text(appraisal: Appraisal) -> list[list[str]]:
    count = len(appraisal.comparables or ())
    table = [[_("Comparable sales"), _("This home"), *(f"{n + 1} " for n in range(count))]]
    for row in grid(appraisal):
        marks = [MARK if cell.marked else " " for cell in row.cells]
        values = [_clipped(cell.value) for cell in row.cells]
        if row.kind != "attribute":
            table.append([row.title, row.home, *map(str.__add__, values, marks)])
            continue
        amounts = [cell.adjustment + mark for cell, mark in zip(row.cells, marks, strict=True)]
        if any(values):
            table.append([row.title, _clipped(row.home), *(f"{value} " for value in values)])
        if any(cell.adjustment.strip("0.") for cell in row.cells):
            table.append(["" if any(values) else row.title, "", *amounts])
    return table


def _clipped(text: str) -> str:
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= 18 else set_cell_size(text, 17) + "…"


def _lines(lines: list[str]) -> str:
    return "\n".join(map(printable, lines))


def _identities(sales: list[Comparable]) -> list[GridRow]:
    named = {_("Data row"): [f"{sale.row:,}" for sale in sales]}
    for name in dict.fromkeys(name for sale in sales for name in sale.labels):
        named[name] = [sale.labels.get(name, "") for sale in sales]
    if any(sale.kilometres is not None for sale in sales):
        distances = ["" if s.kilometres is None else f"{s.kilometres:.2f}" for s in sales]
        named[_("Distance, km")] = distances
    return [GridRow(name, "", list(map(Cell, texts)), "label") for name, texts in named.items()]


def _prices(appraisal: Appraisal, name: str, home: str, prices: list[float]) -> GridRow:
    return GridRow(name, home, [Cell(money(appraisal, price)) for price in prices], "price")


def _others(count: int) -> str:
    return ngettext("{count} other attribute", "{count} other attributes", count).format(
        count=count
    )


def _flag(appraisal: Appraisal, flag: str) -> str:
    code, _colon, name = flag.partition(":")
    text = explain_flag(appraisal.model, flag)
    if code != "unseen_level":
        return text
    return f"{text} {suggestion(str(appraisal.home[name]), appraisal.model.features[name].levels)}"


def _footed(
    appraisal: Appraisal, start: float, amounts: dict[Attribute, float], listed: list[Attribute]
) -> list[float]:
    """The listed amounts and the sum of the rest, rounded so that they still lead to the total."""
    indices = effects.decimals(appraisal.model)
    exact = [amounts[t] for t in listed] + [sum(n for t, n in amounts.items() if t not in listed)]
    rounded = [round(amount, indices) for amount in exact]
    short = round(start + sum(exact), indices) - round(start, indices) - sum(rounded)
    step = math.copysign(10.0**-indices, short)
    nearest = sorted(
        range(len(exact)), key=lambda p: (not exact[p], (rounded[p] - exact[p]) / step)
    )
    for index in nearest[: round(short / step)]:
        rounded[index] += step
    return rounded
