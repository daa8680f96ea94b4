"""An appraiser's own rates, which replace the model's in the grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from fitline.errors import FitlineError, suggestion
from fitline.io.batch import Column
from fitline.io.cells.typed import read_values
from fitline.io.names import find_name
from fitline.messages import _
from fitline.model.effects import Row, Value, is_ordered, money, plain, row_of, shown
from fitline.model.model import Model
from fitline.valuation.lines import Lines

MAX_EXPONENT = 50  # of e, so that a mistyped percentage gives a wild amount and no overflow
_RATE = Column("rate", "number")


@dataclass(frozen=True)
class Rate:
    """What one unit of a number, a year of the date, or one level of a category is worth."""

    column: str
    level: Value | None
    amount: float
    is_share: bool  # of the sale's price, compounding

    def adjustment(self, home: Row, sale: Row, price: float) -> float:
        """Nothing, if either home's value is missing."""
        ours, theirs = home[self.column], sale[self.column]
        if self.level is None:
            more = float(ours) - float(theirs)
        else:
            more = (ours == self.level) - (theirs == self.level)
        if math.isnan(more):
            return 0.0
        if self.is_share:
            return price * math.expm1(min(more * math.log1p(self.amount), MAX_EXPONENT))
        return more * self.amount

    def name(self, model: Model) -> str:
        if self.level is None:
            return self.column
        return f"{self.column}:{shown(model, (self.column,), {self.column: self.level})}"

    def text(self, model: Model) -> str:
        if self.is_share:
            return f"{100 * self.amount:+g}%"
        return money(model, self.amount, True) if self.amount % 1 == 0 else f"{self.amount:+,g}"


def read_rates(lines: Lines, given: Mapping[str, object]) -> list[Rate]:
    """From such as `{"area": 1500, "date": "4%", "garage:yes": 12000}`."""
    return [_rate(lines, str(name), value) for name, value in given.items() if value is not None]


def _rate(lines: Lines, name: str, value: object) -> Rate:
    model, level = lines.model, None
    if (column := find_name(name, model.features)) is None:
        head, _colon, text = name.replace("：", ":").partition(":")
        if (column := find_name(head, model.features)) is None:
            message = _("The model has no column {name!r}.").format(name=head)
            raise FitlineError(f"{message} {suggestion(head, model.features)}")
        level = _level(model, column, text)
    elif not lines.is_quantity(column):
        raise FitlineError(
            _(
                "{name!r} is no quantity, so it has no rate per unit. Give what a level is worth, "
                "as in {name}:LEVEL=5000."
            ).format(name=column)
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
            ).format(name=name, value=value)
        )
    return Rate(column, level, amount / 100 if is_share else amount, is_share)


def _level(model: Model, name: str, text: str) -> Value:
    feature = model.features[name]
    batch = read_values(model.design.columns, {name: text}, strict=False)
    level = row_of(model, batch, 0)[name]
    known = plain(model, name, level)
    if known is None or (isinstance(known, str) and known not in feature.levels):
        message = _("{name!r} has no level {level!r}.").format(name=name, level=text)
        hint = "" if is_ordered(model, (name,)) else suggestion(text, feature.levels)
        raise FitlineError(f"{message} {hint}".strip())
    return level
