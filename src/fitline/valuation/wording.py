"""What a valuation says: its headline, reasons and notes, and all of it as text for a terminal."""

from typing import TYPE_CHECKING, NamedTuple

from fitline.errors import listing, suggestion
from fitline.formatting import printable, text_table
from fitline.messages import _
from fitline.model.effects import Row, decimals, shown, title
from fitline.model.flags import explain_flag
from fitline.model.outline import with_unit
from fitline.spelling import Option
from fitline.valuation.amounts import footed, money, others
from fitline.valuation.grid import MARK, SHOWN_LINES, assumed_name, grid, grid_notes
from fitline.valuation.lines import AVERAGED, Line

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal

CELL_WIDTH = 18


class Reason(NamedTuple):
    title: str
    value: str
    typical: str
    amount: float  # rounded, so that the printed lines add up
    assumed: bool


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
        text = _("Not given, so assumed typical, which widens the interval: {values}.")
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


def as_text(appraisal: "Appraisal") -> str:
    a = appraisal
    figure, lines = headline(a)
    table = [
        [_("Attribute"), _("This home"), _("Typical home"), _("Adds or takes")],
        [_("Value of a typical home"), "", "", money(a, a.typical_value)],
    ]
    for line in reasons(a):
        values = (_clipped(text, 2 * CELL_WIDTH) for text in (line.value, line.typical))
        table.append([assumed_name(line.title, line.assumed), *values, money(a, line.amount, True)])
    table.append([_("Value of this home"), "", "", money(a, a.value)])
    parts = [
        _lines([*filter(None, [a.name]), f"{a.model.target} = {figure}", *lines]),
        text_table(table),
    ]
    if a.comparables:
        parts += [text_table(_grid_as_text(a)), _lines(grid_notes(a))]
    return "\n\n".join(filter(None, [*parts, _lines(a.notes)]))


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


def _lines(lines: list[str]) -> str:
    return "\n".join(map(printable, lines))


def _flag(appraisal: "Appraisal", flag: str) -> str:
    code, _colon, name = flag.partition(":")
    text = explain_flag(appraisal.model, flag)
    if code != "unseen_level":
        return text
    return f"{text} {suggestion(str(appraisal.home[name]), appraisal.model.features[name].levels)}"
