"""The grid as a workbook, in which a changed price, size or rate flows through to the value.

Column A names the rows, B holds the appraiser's rates, and C the home. Each sale has two more: its
values, and its adjustments. Text is always written as text, and never enters a formula.
"""

import math
from collections.abc import Iterable
from io import BytesIO
from typing import Any, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.effects import decimals
from fitline.spelling import Option
from fitline.valuation import wording
from fitline.valuation.lines import Line
from fitline.valuation.results import HALF_WEIGHT_GROSS, Appraisal

FIRST_SALE = 3  # the index of its column
SHARE = "0.0%"


class Formula(NamedTuple):
    text: str  # in which {v} and {a} are a sale's columns of values and of adjustments
    result: float  # for readers that do not calculate


def workbook(appraisal: Appraisal) -> bytes:
    """Return the contents of an .xlsx file."""
    if not appraisal.comparables:
        text = _("A workbook holds the grid, so it needs comparable sales. Give {sales}.")
        raise FitlineError(text, sales=Option("sales"))
    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        _GridSheet(book, appraisal).fill()
    return file.getvalue()


class _GridSheet:
    """Writes the rows from the top down. They are numbered from 1, as formulas number them."""

    def __init__(self, book: Any, appraisal: Appraisal) -> None:
        self.book, self.sheet, self.a, self.row = book, book.add_worksheet(), appraisal, 0
        self.sales = appraisal.comparables or []
        self.money = f"#,##0.{'0' * decimals(appraisal.model)}".rstrip(".")
        self.sheet.set_column(0, 0, 34)
        self.sheet.set_column(1, FIRST_SALE + 2 * len(self.sales), 14)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)

    def fill(self) -> None:
        a, sales = self.a, self.sales
        self.add(wording.heading(a), bold=True)
        for text in wording.basis(a):
            self.add(text)
        numbers, headings = range(1, len(sales) + 1), [_("Adjustment")] * len(sales)
        self.add("", [_("Your rate"), _("This home")], numbers, headings, bold=True)
        self.sheet.freeze_panes(self.row, 1)
        self.add_texts(wording.identities(a))
        base = price = self.add(_("Sale price"), [], [s.price for s in sales], form=self.money)
        for line in wording.grid_lines(a):
            row = self.add_line(line, base)
            if line == (a.lines.date,):
                text = f"{{v}}{price}+{{a}}{row}"
                results = [sale.price + sale.adjustments[line] for sale in sales]
                base = self.add_formulas(_("Price, adjusted for time"), text, results, self.money)
        span = f"{{a}}{price}:{{a}}{self.add(_('A line of your own'))}"
        self.add_totals(f"{{v}}{price}", span)
        for text in ["", *wording.overrules(a), *a.notes]:
            self.add(text)

    def add_line(self, line: Line, base: int) -> int:
        """Write what the line compares, and then its amounts. `base` is the row of the price."""
        a, name, sales = self.a, line[0], self.sales
        amounts, own = [sale.adjustments[line] for sale in sales], a.own_rates(line)
        is_number = not own and line == (name,) and name in a.lines.quantities
        texts = [repr(amount) for amount in amounts]
        if not is_number:
            self.add_texts(wording.part_rows(a, line))
        if own:
            terms = []
            for rate in own:
                units = [rate.units(sale.home) for sale in sales]
                row = self.add(f"  {rate.name}", [rate.amount, rate.units(a.known)], units)
                more = _difference(row)
                compounded = f"{{v}}{base}*((1+$B{row})^{more}-1)"
                terms.append(compounded if rate.is_share else f"$B{row}*{more}")
            texts = ["+".join(terms)] * len(sales)
        elif is_number:
            ours, theirs = float(a.known[name]), [float(sale.home[name]) for sale in sales]
            row = self.add(f"  {name}", [None, ours], theirs)
            # The model's rate differs from sale to sale, unless one is typed in column B.
            for at, more in enumerate(ours - value for value in theirs):
                slope = amounts[at] / more if abs(more) > 0 else a.rates.get(name, 0)
                texts[at] = f"IF(ISNUMBER($B{row}),$B{row},{slope!r})*{_difference(row)}"
        elif name == a.lines.date:
            sold = self.add(
                "  " + _("Index when sold"), [], [s.index and s.index.sold for s in sales]
            )
            now = self.add(
                "  " + _("Index on the effective date"),
                [],
                [s.index and s.index.now for s in sales],
            )
            texts = [f"IF({{v}}{sold}>0,{{v}}{base}*({{v}}{now}/{{v}}{sold}-1),0)"] * len(sales)
        formulas = map(Formula, texts, amounts)
        return self.add(a.lines.title(line), [], [], formulas, self.money)

    def add_totals(self, price: str, span: str) -> None:
        """Write the reconciliation. `price` is a sale's cell, and `span` its adjustments."""
        a, sales = self.a, self.sales
        results = [sale.adjusted_price for sale in sales]
        adjusted = self.add_formulas(
            _("Adjusted price"), f"{price}+SUM({span})", results, self.money
        )
        self.add_formulas(_("Net adjustment"), f"SUM({span})/{price}", [s.net for s in sales])
        text = f'(SUMIF({span},">0")-SUMIF({span},"<0"))/{price}'
        gross = self.add_formulas(_("Gross adjustment"), text, [s.gross for s in sales])
        columns = [xl_col_to_name(FIRST_SALE + 2 * at) for at in range(len(sales))]
        weight = f"1/(1+({{v}}{gross}/{HALF_WEIGHT_GROSS})^2)"
        text = f"{weight}/({'+'.join(weight.format(v=column) for column in columns)})"
        share = self.add_formulas(_("Weight in the value"), text, [s.weight for s in sales])
        text = "+".join(f"{column}{adjusted}*{column}{share}" for column in columns)
        indicated = Formula(text, a.indicated_value or 0)
        self.add(_("Value indicated by the sales"), [None, indicated], form=self.money, bold=True)
        self.add(_("The model's value"), [None, a.value], form=self.money)

    def add_texts(self, rows: list[wording.GridRow]) -> None:
        for row in rows:
            name = "  " * (row.kind == "part") + row.title
            self.add(name, [None, row.home], [cell.value for cell in row.cells])

    def add_formulas(self, title: str, text: str, results: list[float], form: str = SHARE) -> int:
        return self.add(title, [], [Formula(text, result) for result in results], [], form, True)

    def add(
        self,
        title: str,
        home: Iterable[Any] = (),
        values: Iterable[Any] = (),
        amounts: Iterable[Any] = (),
        form: str = "General",
        bold: bool = False,
    ) -> int:
        """Write one row, and return its number. `home` fills columns B and C."""
        self.sheet.write_string(self.row, 0, title, self.book.add_format({"bold": bold}))
        style = self.book.add_format({"num_format": form, "bold": bold, "align": "right"})
        for cells, first, step in (
            (home, 1, 1),
            (values, FIRST_SALE, 2),
            (amounts, FIRST_SALE + 1, 2),
        ):
            for at, cell in enumerate(cells):
                place, own = (self.row, first + step * at), FIRST_SALE + 2 * at
                if isinstance(cell, Formula):
                    text = cell.text.format(v=xl_col_to_name(own), a=xl_col_to_name(own + 1))
                    self.sheet.write_formula(*place, text, style, cell.result)
                elif isinstance(cell, str):
                    self.sheet.write_string(*place, cell, style)
                elif cell is not None and math.isfinite(cell):
                    self.sheet.write_number(*place, cell, style)
        self.row += 1
        return self.row


def _difference(row: int) -> str:
    """Return the formula for the home's value less the sale's, which is 0 if either is blank."""
    return f"IF(COUNT($C{row},{{v}}{row})=2,$C{row}-{{v}}{row},0)"
