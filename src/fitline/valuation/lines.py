"""The lines of an adjustment grid. Columns that measure one thing share a line.

A model splits one effect among such columns in an arbitrary way, often with opposite signs. Only
their sum means anything.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.places import is_code_name, is_place_code_name, is_place_name
from fitline.io.batch import Batch
from fitline.io.names import name_words
from fitline.io.schema.meanings import is_price
from fitline.messages import _
from fitline.model.effects import Attribute, attributes, coordinates, is_ordered, quantiles
from fitline.model.model import Model
from fitline.valuation.dates import sale_date
from fitline.valuation.screened import are_homes
from fitline.valuation.vocabulary import Family, family_of, is_desirable

Line = tuple[str, ...]  # its columns
# Lines that stand for no column.
EARLIER_SALE: Line = ("(earlier sale)",)
AVERAGED: Line = ("(averaged over the unknown)",)
OWN_TREND: Line = ("(own trend)",)
EXTRAS = (EARLIER_SALE, AVERAGED, OWN_TREND)

FEWEST_PLACES = 3  # a `street` with two levels is paved or not
FEWEST_ESTATES = FEWEST_PAIRS = 20
NEARLY_ALWAYS, SELDOM = 0.97, 0.6
AREA_FACTOR = 10  # an "area" this much smaller than the floor's is something else
SAME_THING = 0.97  # the rank correlation at which two columns are one, whatever their names
EXACT_SUM = 1e-4  # an eigenvalue of the correlations that shows a total and its parts
IN_THE_SUM = 0.01
CHECKED_SALES, SALES_PER_COLUMN, MOSTLY_KNOWN = 2000, 10, 0.9


class Sums(NamedTuple):
    """Totals and their parts: in every sale, `weights @ (values - mean)` is zero."""

    names: list[str]
    weights: Floats  # a row for each sum
    mean: Floats


class Lines:
    """Names tell which columns belong together, and so do `sales`, given in a random order."""

    def __init__(self, model: Model, sales: Batch | None = None) -> None:
        self.model, self.date = model, sale_date(model)
        self.is_property = are_homes(model)
        self.coordinates = pair = coordinates(model)
        self.location: Line = pair
        self._families: dict[Family, list[str]] = {}
        if self.is_property:
            self.location += tuple(n for n in model.features if n not in pair and self._is_place(n))
            self.location += tuple(self._places_by_values(sales)) if sales is not None else ()
            self._families = self._by_name()
        groups = [self.location, *self._families.values()]
        self.sums: Sums | None = None
        if self.is_property and sales is not None and (table := self._table(sales)):
            parts, self.sums = _sums(*table)
            groups += [*_twins(*table), *parts]
        self.all = _merged(attributes(model), groups)
        self._by_column = {name: line for line in self.all for name in line}
        self.size = next(iter(self._families.get("floor_area", ())), None)

    def of(self, name: str) -> Line:
        return self._by_column[name]

    def parts(self, line: Line) -> list[Attribute]:
        """The line's attributes: its columns, with latitude and longitude as one."""
        if line in EXTRAS:
            return []
        pair = self.coordinates
        return list(dict.fromkeys(pair if name in pair else (name,) for name in line))

    def title(self, line: Line) -> str:
        if len(line) == 1:
            extras = {
                EARLIER_SALE: _("Its earlier sale"),
                AVERAGED: _("Allowance for the unknown"),
                OWN_TREND: _("Own trend, beside the index"),
            }
            return extras.get(line, line[0])
        if line[0] in self.location:
            return _("Location")
        titles = {
            "garage": _("Garage"),
            "lot": _("Lot size"),
            "floor_area": _("Floor area"),
            "age": _("Age"),
            "baths": _("Bathrooms"),
            "units": _("Dwelling units"),
        }
        named = (titles[key] for key, names in self._families.items() if names and names[0] in line)
        return next(named, line[0])

    def is_quantity(self, name: str) -> bool:
        """Whether a rate per unit of this column means anything."""
        if name in self.location or is_code(self.model, name):
            return False
        return not (self.is_property and not self.model.auto and is_code_name(name))

    @property
    def priced_codes(self) -> list[str]:
        """Codes of places that the model takes for quantities."""
        places = (name for name in self.location if is_place_code_name(name, self.model.features))
        return [name for name in places if not is_code(self.model, name)]

    def _is_place(self, name: str) -> bool:
        model = self.model
        if model.auto and name == model.auto.district:
            return True
        if is_place_code_name(name, model.features) and model.features[name].low is not None:
            return True
        levels = len(model.column_stats.counts.get(name, ()))
        return is_code(model, name) and levels >= FEWEST_PLACES and is_place_name(name)

    def _places_by_values(self, sales: Batch) -> Iterator[str]:
        """Columns of any name that tell the place, as an estate does, or that the place tells."""
        places = [_cells(sales, name) for name in self.location if name not in self.coordinates]
        for name in self.model.features:
            of_the_home = name in sales.numbers and (is_desirable(name) or family_of(name, None))
            if of_the_home or name in (*self.location, self.date):
                continue
            own = _cells(sales, name)
            estates = len(self.model.column_stats.counts.get(name, ())) >= FEWEST_ESTATES
            if any(_tells(place, own) or (estates and _tells(own, place)) for place in places):
                yield name

    @cached_property
    def quantities(self) -> list[str]:
        """The columns that have a rate per unit, apart from the date."""
        return [n for n in self.model.features if n != self.date and self.is_quantity(n)]

    def _by_name(self) -> dict[Family, list[str]]:
        """Each family's columns. The largest of the floor areas comes first."""
        families: dict[Family, list[str]] = {}
        for name in self.quantities:
            if family := family_of(name, self.model.features[name].column.unit):
                families.setdefault(family, []).append(name)
        if areas := families.get("floor_area"):
            spans = {name: quantiles(self.model, name) for name in areas}
            areas.sort(key=lambda name: -np.median(spans[name]))
            least = np.median(spans[areas[0]]) / AREA_FACTOR
            families["floor_area"] = [name for name in areas if spans[name][-1] >= least]
        return families

    def _table(self, sales: Batch) -> tuple[list[str], Floats] | None:
        """The quantities that vary and a row of values for each, if enough sales have them all."""
        values = {name: sales.numbers[name][:CHECKED_SALES] for name in self.quantities}
        names = [name for name, v in values.items() if np.isfinite(v).mean() > MOSTLY_KNOWN]
        x = np.array([values[name] for name in names]).reshape(len(names), -1 if names else 0)
        x = x[:, np.isfinite(x).all(axis=0)]
        if len(names) < 2 or x.shape[1] < SALES_PER_COLUMN * len(names):
            return None
        varying = np.ptp(x, axis=1) > 0
        return (list(compress(names, varying)), x[varying]) if varying.sum() > 1 else None


def _cells(sales: Batch, name: str) -> Floats:
    """The first sales' numbers or level codes, with NaN where one is missing."""
    if name in sales.numbers:
        return sales.numbers[name][:CHECKED_SALES]
    codes = sales.levels[name].codes[:CHECKED_SALES]
    return np.where(codes < 0, np.nan, codes)


def _tells(first: Floats, second: Floats) -> bool:
    """Whether sales that agree in `first` nearly always do in `second`, and others seldom."""
    known = ~np.isnan(first + second)
    first, second = first[known], second[known]
    order = np.argsort(first, kind="stable")
    agree = (np.diff(second[order]) == 0)[np.diff(first[order]) == 0]
    if len(agree) < FEWEST_PAIRS:
        return False
    return bool(agree.mean() > NEARLY_ALWAYS and np.mean(np.diff(second) == 0) < SELDOM)


def _twins(names: list[str], x: Floats) -> list[list[str]]:
    """Columns that rise and fall together."""
    ranks = [np.searchsorted(np.sort(column), column) for column in x]
    return [list(compress(names, row)) for row in np.abs(np.corrcoef(ranks)) > SAME_THING]


def _sums(names: list[str], x: Floats) -> tuple[list[list[str]], Sums | None]:
    """The columns of each total with its parts, and how they add up."""
    sizes, directions = np.linalg.eigh(np.corrcoef(x))
    sums = directions[:, sizes < EXACT_SUM]
    # The projection joins only columns of one sum, though each direction may mix several.
    joined = np.abs(sums @ sums.T) > IN_THE_SUM
    if not (used := joined.any(axis=1)).any():
        return [], None
    found = Sums(list(compress(names, used)), sums[used].T / x[used].std(1), x[used].mean(1))
    return [list(compress(names, row)) for row in joined], found


def values_property(model: Model) -> bool:
    """Whether the target is a price, a rent or a value, by its name or unit."""
    target = model.design.target
    named = {"value", "valuation", "medv"} & set(name_words(target.name).split())
    return (is_price(target) or bool(named)) and model.column_stats.extents[target.name].mean > 0


def is_code(model: Model, name: str) -> bool:
    """Whether the model takes this column's values for names, and not for amounts."""
    return not is_ordered(model, (name,)) or bool(model.auto and name in model.auto.codes)


def _merged(singles: list[Attribute], groups: list[Sequence[str]]) -> list[Line]:
    """The attributes, with those of each group joined into one."""
    lines: list[Line] = list(singles)
    for group in groups:
        joined = [line for line in lines if not set(line).isdisjoint(group)]
        if len(joined) > 1:
            lines[lines.index(joined[0])] = tuple(name for line in joined for name in line)
            lines = [line for line in lines if line not in joined[1:]]
    return lines
