"""What a model's columns mean for a home: which is its date of sale, its place and its size."""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch
from fitline.model.effects import coordinates, is_ordered, quantiles
from fitline.model.model import Model
from fitline.valuation.records import are_homes, sale_date
from fitline.valuation.vocabulary import Family, family_of, is_desirable, names_a_value
from fitline.vocabulary import is_code_name, is_place_code_name, is_place_name

CHECKED_SALES = 2000  # enough to see which columns go together
FEWEST_PLACES = 3  # a `street` with two levels is paved or not
FEWEST_ESTATES = 20  # a category with fewer levels may follow the district, and yet be no place
FEWEST_PAIRS = 20  # of sales that agree in one column, to see whether they do in another
NEARLY_ALWAYS = 0.97  # allows for a few mistyped districts
SELDOM = 0.6  # where any two sales agree more often than this, agreement tells nothing
AREA_FACTOR = 10  # an "area" this much smaller than the floor's is something else


class HomeRoles:
    """Every role is found here: from the names, and from `sales`, given in a random order."""

    def __init__(self, model: Model, sales: Batch | None) -> None:
        self.model, self.date, self.is_property = model, sale_date(model), are_homes(model)
        self.location = self.coordinates = pair = coordinates(model)
        if self.is_property:
            self.location += tuple(n for n in model.features if n not in pair and self._is_place(n))
            self.location += tuple(self._places_by_values(sales)) if sales is not None else ()
        self.quantities = [n for n in model.features if n != self.date and self.is_quantity(n)]
        self.families = self._by_name() if self.is_property else {}
        self.size = next(iter(self.families.get("floor_area", ())), None)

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


def values_property(model: Model) -> bool:
    """Whether the target is a price, a rent or a value, and so suits a ratio study."""
    return names_a_value(model.design.target) and model.column_stats.extents[model.target].mean > 0


def is_code(model: Model, name: str) -> bool:
    """Whether the model takes this column's values for names, and not for amounts."""
    return not is_ordered(model, (name,)) or name in model.traits.codes
