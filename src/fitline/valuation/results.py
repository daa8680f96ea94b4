"""A valuation as plain data."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fitline.io.batch import Batch
from fitline.model.effects import Attribute, Row, plain
from fitline.model.model import Model
from fitline.model.results.table import as_text
from fitline.output import replacing
from fitline.valuation.addresses import address_text
from fitline.valuation.likeness import in_degrees
from fitline.valuation.lines import Line, Lines
from fitline.valuation.rates import Rate

if TYPE_CHECKING:
    from fitline.valuation.market_index import IndexReader, MarketIndex
    from fitline.valuation.sales import Sales

ONE_LIMIT = 0.2  # of a price: a sale that needs a larger adjustment is weak evidence
TOTAL_LIMIT = 0.3  # likewise for their net total


class TimeIndex(NamedTuple):
    """The market index behind a sale's adjustment for time."""

    district: str | None  # None for the whole market
    sold: float
    now: float


class AppraiserChoices(NamedTuple):
    """Where the appraiser overruled fitline."""

    chosen: tuple[int, ...] = ()
    rejected: tuple[int, ...] = ()
    rates: tuple[Rate, ...] = ()
    screened: tuple[int, ...] = ()  # those of the chosen that are not market sales
    max_distance: float | None = None
    max_months: int | None = None


@dataclass(frozen=True)
class Comparable:
    """A sale, and what would have changed its price had it been this home."""

    row: int  # in the data of the sales file, from 1
    price: float
    home: Row
    labels: dict[str, str]  # what names it there, such as an identifier
    address: dict[str, str]  # its cell of each part, if the model found an address
    adjustments: dict[Line, float]  # time first
    kilometres: float | None
    distance: float | None  # the same, or in the unit of coordinates that are no degrees
    index: TimeIndex | None
    weight: float = 1.0  # its share in the reconciliation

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
    def large(self) -> list[Line]:
        """The lines whose adjustment passes 20% of the price."""
        return [a for a, amount in self.adjustments.items() if abs(amount) > ONE_LIMIT * self.price]

    @property
    def large_total(self) -> bool:
        return abs(self.net) > TOTAL_LIMIT


@dataclass(frozen=True, repr=False, kw_only=True)
class Appraisal:
    """`typical_value` and the `attributions` add up to `value`."""

    lines: Lines
    label: str | None
    labels: dict[str, str]  # the home's own cells of the columns that name sales
    address: dict[str, str]  # likewise of the parts of an address; blank where not given
    value: float
    lower: float | None
    upper: float | None
    level: float
    currency: str | None
    date: str | None  # ISO; None if the model knows no dates
    home: Row  # with what was assumed
    known: Row  # without, and with its cells of the columns that only a rate uses
    typical: Row
    typical_value: float
    attributions: dict[Line, float]  # the largest first
    assumed: list[Attribute]  # left out by the caller
    unused: list[str]  # given by the caller, but not in the model
    flags: list[str]  # as of a prediction
    comparables: list[Comparable] | None  # None without sales
    dated: bool  # whether the caller gave the date, and later sales were passed over
    choices: AppraiserChoices
    sales: "Sales | None"
    nearby: Batch | None  # the sales among which the comparables were chosen
    market: "IndexReader | None"

    @property
    def model(self) -> Model:
        return self.lines.model

    @property
    def name(self) -> str | None:
        """What to call the home."""
        return self.label or address_text(self.address) or ", ".join(self.labels.values()) or None

    @property
    def screened(self) -> int:
        """How many rows of the sales are not market sales."""
        return len(self.sales.screening.indices) if self.sales else 0

    @property
    def in_kilometres(self) -> bool:
        """Whether the comparables' distances are in kilometres."""
        return self.lines.is_mapped(self.known) and in_degrees(self.lines.coordinates, self.home)

    @property
    def indicated_value(self) -> float | None:
        """The reconciliation: the weighted mean of the comparables' adjusted prices."""
        sales = self.comparables
        return sum(sale.weight * sale.adjusted_price for sale in sales) if sales else None

    @property
    def brackets(self) -> dict[str, bool]:
        """For the target and the size, whether comparables lie on both sides of the home."""
        sales, size = self.comparables or [], self.lines.size
        differences = {self.model.target: [sale.price - self.value for sale in sales]}
        if size and size in self.known:
            differences[size] = [float(sale.home[size]) - float(self.home[size]) for sale in sales]
        return {
            name: any(more <= 0 for more in apart) and any(more >= 0 for more in apart)
            for name, apart in differences.items()
            if sales
        }

    @property
    def rates(self) -> dict[str, float]:
        """For each quantity with a line of its own, the grid's mean adjustment per unit."""
        rates, sales = {}, self.comparables or []
        for line in sales[0].adjustments if sales else ():
            if name := self.quantity(line):
                more = np.nan_to_num([float(self.home[name]) - float(s.home[name]) for s in sales])
                amounts = [sale.adjustments[line] for sale in sales]
                if more.any():
                    rates[name] = float(np.sign(more) @ amounts / np.abs(more).sum())
        return rates

    @property
    def by_index(self) -> bool:
        """Whether the index adjusts the sales for time, and no rate of the appraiser's own."""
        return bool(self.market and self.date) and not self.own_rates((self.lines.date or "",))

    @property
    def index(self) -> "MarketIndex | None":
        """The whole market's index, and those of the comparables' districts."""
        if not self.market:
            return None
        used = {sale.index.district for sale in self.comparables or () if sale.index}
        return self.market.index(float(self.home[self.market.date]), used)

    @property
    def notes(self) -> list[str]:
        """What to be careful of, as sentences."""
        from fitline.valuation.wording import notes

        return notes(self)

    def quantity(self, line: Line) -> str | None:
        """Return the one column of this line that is known of the home, if it is a quantity."""
        name, *others = filter(self.known.__contains__, line)
        return name if not others and name in self.lines.quantities else None

    def own_rates(self, line: Line) -> list[Rate]:
        """Return the appraiser's rates that make this line of the grid."""
        rates = self.choices.rates
        return [rate for rate in rates if rate.column in line and rate.column in self.known]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the printable page as .html, or the grid with live formulas as .xlsx."""
        from fitline.valuation.page import valuation_page
        from fitline.valuation.workbook import workbook

        if os.fspath(path).lower().endswith(".xlsx"):
            with replacing(path) as file:
                file.write(workbook(self))
        else:
            valuation_page(self).save(path)

    def to_dict(self) -> dict[str, Any]:
        """What `fitline value --json` prints."""
        names = ("value", "lower", "upper", "level", "date", "typical_value", "indicated_value")
        return {
            "target": self.model.target,
            "unit": self.currency,
            "label": self.name,
            **{name: getattr(self, name) for name in names},
            "home": self._plain(self.home),
            "typical": self._plain(self.typical),
            "attributions": _by_name(self.attributions),
            "assumed": [name for attribute in self.assumed for name in attribute],
            "comparables": [self._comparable(sale) for sale in self.comparables or ()],
            "brackets": self.brackets,
            "rates": self.rates,
            "own_rates": {r.name: r.text(self.model) for r in self.choices.rates},
            "rejected": list(self.choices.rejected),
            "screened": self.screened,
            "flags": self.flags,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        from fitline.valuation.wording import sections

        return as_text(sections(self))

    def _plain(self, row: Row) -> dict[str, Any]:
        return {name: plain(self.model, name, row[name]) for name in self.model.features}

    def _comparable(self, sale: Comparable) -> dict[str, Any]:
        names = (
            "row",
            "labels",
            "price",
            "adjusted_price",
            "weight",
            "net",
            "gross",
            "kilometres",
            "distance",
        )
        return {
            **{name: getattr(sale, name) for name in names},
            "address": address_text(sale.address) or None,
            "chosen": sale.row in self.choices.chosen,
            "home": self._plain(sale.home),
            "index": sale.index and sale.index._asdict(),
            "adjustments": _by_name(sale.adjustments),
            "large_adjustments": [", ".join(line) for line in sale.large],
            "large_total": sale.large_total,
        }


def _by_name(amounts: dict[Line, float]) -> dict[str, float]:
    return {", ".join(line): amount for line, amount in amounts.items()}
