"""A valuation as plain data."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from fitline.model.effects import Attribute, Row, plain
from fitline.model.model import Model

ONE_LIMIT, TOTAL_LIMIT = 0.2, 0.3


@dataclass(frozen=True)
class Comparable:
    """A sale, and what would have changed its price had it been this home."""

    row: int  # in the data of the sales file, from 1
    labels: dict[str, str]  # what names it there, such as an address
    home: Row
    price: float
    adjustments: dict[Attribute, float]
    kilometres: float | None

    @property
    def adjusted_price(self) -> float:
        return self.price + sum(self.adjustments.values())

    @property
    def net(self) -> float:
        """The total adjustment, as a share of the price."""
        return self.adjusted_price / self.price - 1

    @property
    def gross(self) -> float:
        """The same, with every adjustment counted as positive."""
        return sum(map(abs, self.adjustments.values())) / self.price

    @property
    def large(self) -> list[Attribute]:
        """The attributes whose adjustment passes 20% of the price."""
        return [a for a, amount in self.adjustments.items() if abs(amount) > ONE_LIMIT * self.price]

    @property
    def large_total(self) -> bool:
        return abs(self.net) > TOTAL_LIMIT


@dataclass(frozen=True, repr=False, kw_only=True)
class Appraisal:
    """`typical_value` and the `attributions` add up to `value`."""

    model: Model
    value: float
    lower: float | None
    upper: float | None
    level: float
    date: str | None  # ISO; None if the model knows no dates
    home: Row
    typical: Row
    typical_value: float
    attributions: dict[Attribute, float]  # the largest first
    assumed: list[Attribute]  # left out by the caller
    from_sales: bool  # whether those are typical of similar sales, or else of the market
    unused: list[str]  # given by the caller, but not in the model
    flags: list[str]  # as of a prediction
    comparables: list[Comparable] | None  # None without sales
    dated: bool  # whether the caller gave the date, and later sales were passed over

    @property
    def indicated_value(self) -> float | None:
        """The median adjusted price of the comparable sales."""
        return median(c.adjusted_price for c in self.comparables) if self.comparables else None

    @property
    def notes(self) -> list[str]:
        """What to be careful of, as sentences."""
        from fitline.valuation.wording import notes

        return notes(self)

    def to_dict(self) -> dict[str, Any]:
        """What `fitline value --json` prints."""
        names = ("value", "lower", "upper", "level", "date", "typical_value", "indicated_value")
        return {
            "target": self.model.target,
            "unit": self.model.design.target.unit,
            **{name: getattr(self, name) for name in names},
            "home": self._plain(self.home),
            "typical": self._plain(self.typical),
            "attributions": _by_name(self.attributions),
            "assumed": [name for attribute in self.assumed for name in attribute],
            "comparables": [self._comparable(sale) for sale in self.comparables or ()],
            "flags": self.flags,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        from fitline.valuation.wording import as_text

        return as_text(self)

    def _plain(self, row: Row) -> dict[str, Any]:
        return {name: plain(self.model, name, row[name]) for name in self.model.features}

    def _comparable(self, sale: Comparable) -> dict[str, Any]:
        names = ("row", "labels", "price", "adjusted_price", "net", "gross", "kilometres")
        return {
            **{name: getattr(sale, name) for name in names},
            "home": self._plain(sale.home),
            "adjustments": _by_name(sale.adjustments),
            "large_adjustments": [", ".join(attribute) for attribute in sale.large],
            "large_total": sale.large_total,
        }


def _by_name(amounts: dict[Attribute, float]) -> dict[str, float]:
    return {", ".join(attribute): amount for attribute, amount in amounts.items()}
