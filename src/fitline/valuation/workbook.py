"""The grid as a workbook, in which a changed price, size or rate flows through to the value.

Column A names the rows, B holds the appraiser's rates, C the home, and each further one a sale.
Text is always written as text, and never enters a formula.
"""

import math
from collections.abc import Iterable
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.effects import decimals
from fitline.spelling import Option
from fitline.valuation import wording
from fitline.valuation.likeness import HALF_WEIGHT_GROSS
from fitline.valuation.lines import Line

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal

PLAIN = {"align": "right"}
INDEX = {"num_format": "0.00"}
SHARE = {"num_format": "0.0%"}


class CellFormula(NamedTuple):
    text: str  # in which @ stands for the letter of the cell's own column
    result: float | None  # for readers that do not calculate


def workbook(appraisal: "Appraisal") -> bytes:
    """Return the contents of an .xlsx file."""
    if not appraisal.comparables:
        text = _("A workbook holds the grid, so it needs comparable sales. Give {sales}.")
        raise FitlineError(text, sales=Option("sales"))
    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        _GridSheet(book, appraisal).fill()
    return file.getvalue()


class _GridSheet:
    """Writes the rows from the top down. They are numbered from 1, as formulas number them."""

    def __init__(self, book: Any, appraisal: "Appraisal") -> None:
        self.book, self.sheet, self.a, self.row = book, book.add_worksheet(), appraisal, 0
        self.sales = appraisal.comparables or []
        self.money = {
            "num_format": f"#,##0.{'0' * decimals(appraisal.model)}".rstrip("."),
            "bold": True,
        }
        self.sheet.set_column("A:A", 34)
        self.sheet.set_column("B:W", 16)
        self.sheet.fit_to_pages(1, 0)

    def fill(self) -> None:
        a, sales = self.a, self.sales
        for text in [wording.heading(a), *wording.basis(a)]:
            self.add(text)
        self.add("", range(1, len(sales) + 1), home=_("This home"), rate=_("Your rate"))
        self.add_texts(wording.identities(a))
        base = price = self.add(_("Sale price"), [sale.price for sale in sales], self.money)
        rows = []
        for line in wording.grid_lines(a):
            amounts = [sale.adjustments[line] for sale in sales]
            formulas = map(CellFormula, self.add_inputs(line, base), amounts)
            name = _("Adjustment for {name}").format(name=wording.line_title(a, line))
            rows.append(self.add(name, formulas, self.money))
            if line == (a.lines.date,):
                text = f"@{price}+@{self.row}"
                moved = [CellFormula(text, sale.price + sale.adjustments[line]) for sale in sales]
                base = self.add(_("Price, adjusted for time"), moved, self.money)
        rows.append(self.add(_("A line of your own")))
        self.add_totals(price, rows)
        for text in ["", *wording.overrules(a), *a.notes]:
            self.add(text)

    def add_inputs(self, line: Line, base: int) -> list[str]:
        """Write what the line compares, and return each sale's formula. `base` holds the prices."""
        a, sales, terms = self.a, self.sales, []
        if not (own := a.own_rates(line)) and (name := a.quantity(line)):
            ours, theirs = float(a.known[name]), [float(sale.home[name]) for sale in sales]
            row = self.add(f"  {name}", theirs, home=ours)
            # The model's rate differs from sale to sale. One that is typed in column B replaces it.
            rates = (
                sale.adjustments[line] / (ours - value)
                if abs(ours - value) > 0
                else a.rates.get(name, 0)
                for sale, value in zip(sales, theirs, strict=True)
            )
            return [f"IF(ISNUMBER(B{row}),B{row},{rate})*{_difference(row)}" for rate in rates]
        if not a.quantity(line):
            self.add_texts(wording.part_rows(a, line))
        for rate in own:
            units = [rate.units(sale.home) for sale in sales]
            row = self.add(f"  {rate.name}", units, home=rate.units(a.known), rate=rate.amount)
            more = _difference(row)
            terms.append(f"@{base}*((1+B{row})^{more}-1)" if rate.is_share else f"B{row}*{more}")
        if line == (a.lines.date,) and not own:
            sold = self.add(
                "  " + _("Index when sold"), [s.index and s.index.sold for s in sales], INDEX
            )
            now = self.add(
                "  " + _("Index on the effective date"),
                [s.index and s.index.now for s in sales],
                INDEX,
            )
            terms.append(f"IF(@{sold}>0,@{base}*(@{now}/@{sold}-1),0)")
        return ["+".join(terms) or str(sale.adjustments[line]) for sale in sales]

    def add_totals(self, price: int, rows: list[int]) -> None:
        """Write the reconciliation, from the row of the prices and those of the adjustments."""
        a, sales, last = self.a, self.sales, xl_col_to_name(2 + len(self.sales))
        text = "+".join(f"@{row}" for row in [price, *rows])
        total = self.add(
            _("Adjusted price"), [CellFormula(text, s.adjusted_price) for s in sales], self.money
        )
        self.add(
            _("Net adjustment"), [CellFormula(f"@{total}/@{price}-1", s.net) for s in sales], SHARE
        )
        text = "+".join(f"ABS(@{row})/@{price}" for row in rows)
        gross = self.add(_("Gross adjustment"), [CellFormula(text, s.gross) for s in sales], SHARE)
        weight = f"1/(1+({{}}/{HALF_WEIGHT_GROSS})^2)".format
        text = f"{weight(f'@{gross}')}/SUMPRODUCT({weight(f'D{gross}:{last}{gross}')})"
        share = self.add(
            _("Weight in the value"), [CellFormula(text, s.weight) for s in sales], SHARE
        )
        text = f"SUMPRODUCT(D{total}:{last}{total},D{share}:{last}{share})"
        self.add(
            _("Value indicated by the sales"), (), self.money, CellFormula(text, a.indicated_value)
        )
        self.add(_("The model's value"), (), self.money, a.value)

    def add_texts(self, rows: list[wording.GridRow]) -> None:
        for row in rows:
            name = "  " * (row.kind == "part") + row.title
            self.add(name, [cell.value for cell in row.cells], home=row.home)

    def add(
        self,
        title: str,
        sales: Iterable[Any] = (),
        look: dict[str, Any] = PLAIN,
        home: Any = None,
        rate: Any = None,
    ) -> int:
        """Write one row, with a cell for each of the `sales`, and return its number."""
        self.sheet.write_string(self.row, 0, title)
        style = self.book.add_format(look)
        for column, cell in enumerate([rate, home, *sales], 1):
            if isinstance(cell, CellFormula):
                text = cell.text.replace("@", xl_col_to_name(column))
                self.sheet.write_formula(self.row, column, text, style, cell.result)
            elif isinstance(cell, str):
                self.sheet.write_string(self.row, column, cell, style)
            elif cell is not None and math.isfinite(cell):
                self.sheet.write_number(self.row, column, cell, style)
        self.row += 1
        return self.row


def _difference(row: int) -> str:
    """Return the formula for the home's value less the sale's, which is 0 if either is blank."""
    return f"IF(COUNT(C{row},@{row})=2,C{row}-@{row},0)"
