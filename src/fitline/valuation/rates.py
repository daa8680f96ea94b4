"""An appraiser's own rates, which replace the model's in the grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from fitline.design.block import MISSING
from fitline.errors import FitlineError, suggestion
from fitline.io.batch import Column
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name
from fitline.messages import _
from fitline.model.effects import Row, Value, money, shown
from fitline.model.model import Model
from fitline.valuation.home import is_gap
from fitline.valuation.lines import Lines
from fitline.valuation.sales import Sales

MAX_EXPONENT = 50  # of e, so that a mistyped percentage gives a wild amount and no overflow
_RATE = Column("rate", "number")


@dataclass(frozen=True)
class Rate:
    """What one unit of a number, a year of the date, or one level of a category is worth."""

    name: str  # the column's, or "column:level"
    column: str
    level: Value | None
    amount: float
    is_share: bool  # of the sale's price, compounding
    unused: Column | None  # how to read the cells, if the model does not use this column

    def units(self, home: Row) -> float:
        """Return how many units the home has, which of a level is 1 or 0. NaN if it is unknown."""
        value = home[self.column]
        value = _read(self.unused, value) if self.unused else value
        if is_gap(value):
            return math.nan
        return float(value if self.level is None else value == self.level)

    def adjustment(self, home: Row, sale: Row, price: float) -> float:
        """Nothing, if either home's value is missing."""
        if math.isnan(more := self.units(home) - self.units(sale)):
            return 0.0
        if self.is_share:
            return price * math.expm1(min(more * math.log1p(self.amount), MAX_EXPONENT))
        return more * self.amount

    def text(self, model: Model) -> str:
        if self.is_share:
            return f"{100 * self.amount:+g}%"
        return money(model, self.amount, True) if self.amount % 1 == 0 else f"{self.amount:+,g}"


def read_rates(lines: Lines, given: Mapping[str, object], sales: Sales | None) -> list[Rate]:
    """Read such as `{"area": 1500, "date": "4%", "garage:yes": 12000}`.

    A rate may be for any column of the `sales`, whether the model uses it or not.
    """
    named = ((str(name), value) for name, value in given.items() if value is not None)
    return [_rate(lines, name, value, sales) for name, value in named]


def _rate(lines: Lines, name: str, value: object, sales: Sales | None) -> Rate:
    model, level = lines.model, None
    columns = (sales.whole.columns if sales else {}) | {c.name: c for c in model.design.columns}
    columns.pop(model.target, None)
    head, colon, text = name.replace("：", ":").partition(":")
    if (column := find_name(name, columns) or find_name(head, columns)) is None:
        message = _("The sales have no column {name!r} to give a rate for.").format(name=head)
        raise FitlineError(f"{message} {suggestion(head, columns)}")
    unused = None if column in model.features else columns[column]
    if colon and not find_name(name, columns):
        level = _read(columns[column], text)
        seen = sales.cells(column).unique().sort().to_list() if sales and unused else []
        labels = seen or model.features[column].levels
        is_new = isinstance(level, str) and level not in map(columns[column].key, labels)
        if is_new or is_gap(level):
            message = _("{name!r} has no level {level!r}.").format(name=column, level=text)
            raise FitlineError(f"{message} {suggestion(text, labels)}".strip())
        name = f"{column}:{text if unused else shown(model, (column,), {column: level})}"
    elif unused.kind == "number" if unused else lines.is_quantity(column):
        name = column
    else:
        raise FitlineError(
            _(
                "{name!r} is no quantity, so it has no rate per unit. Give what a level is worth, "
                "as in {name}:LEVEL=5000."
            ),
            name=column,
        )
    text = str(value).strip().replace("％", "%")
    is_share, amount = text.endswith("%"), math.nan
    if number := text.removesuffix("%").strip():
        amount = float(read_values([_RATE], {"rate": number}, strict=False).numbers["rate"][0])
    if not math.isfinite(amount) or (is_share and amount <= -100):
        raise FitlineError(
            _(
                "The rate for {name!r} is {value!r}. Give an amount, such as 1500, or a share of "
                "the price, such as 2%."
            ),
            name=name,
            value=value,
        )
    return Rate(name, column, level, amount / 100 if is_share else amount, is_share, unused)


def _read(column: Column, cell: object) -> Value:
    """Return the number, or the key of the level, that a cell stands for."""
    batch = read_values([column], {column.name: cell}, strict=False)
    if column.name in batch.numbers:
        return float(batch.numbers[column.name][0])
    return next(iter(batch.levels[column.name].keys), MISSING)
