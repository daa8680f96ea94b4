"""The lines of an adjustment grid. Columns that measure one thing share a line.

A model splits one effect among such columns in an arbitrary way, often with opposite signs. Only
their sum means anything.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fitline.design.places import is_code_name, is_place_code_name, is_place_name
from fitline.design.prices import is_sale_price
from fitline.io.batch import Batch
from fitline.io.names import name_words
from fitline.messages import _
from fitline.model.effects import Attribute, attributes, coordinates, is_ordered, quantiles
from fitline.model.model import Model
from fitline.model.undated import sale_date

Line = tuple[str, ...]  # its columns
# Lines that stand for no column.
EARLIER_SALE: Line = ("(earlier sale)",)
AVERAGED: Line = ("(averaged over the unknown)",)
OWN_TREND: Line = ("(own trend)",)
EXTRAS = (EARLIER_SALE, AVERAGED, OWN_TREND)

AREA = (
    r"area|sq ?(ft|f|m)|square|\bsf\d?\b|size|surface|superficie|fläche|m2|acre|面积|面積|平米|平方"
)
LAND = r"\b(lot|land|site|plot|parcel|terrain|acre\w*)(\b|\d)|grundstück|土地|占地"
OUTSIDE = r"garage|pool|porch|deck|vnr|balcon|terra[cs]|garden|yard|park|车|花园|阳台"
NOT_ITS_OWN = re.compile(r"[a-z] ?\d\d$|neighbo|nearby|avg|average|mean|median|dist|price|价|周边")
# Patterns for a column's name. The first that matches gives its family.
FAMILIES = {
    "garage": re.compile(r"garage.*(area|cars|size|spaces|sf|sq)"),
    "lot": re.compile(rf"(?=.*({LAND}))(?=.*({AREA}))"),
    "floor_area": re.compile(rf"^(?!.*({OUTSIDE})).*({AREA})"),
    "age": re.compile(
        rf"^(?!.*({OUTSIDE})).*(\bage\b|built|\bblt|remod|renovat|房龄|楼龄|建成|年代)"
    ),
    "baths": re.compile(r"bath"),
    "units": re.compile(r"\bunits\b"),
}
FEWEST_PLACES = 3  # a `street` with two levels is paved or not
AREA_FACTOR = 10  # an "area" this much smaller than the floor's is something else
SAME_THING = 0.97  # the rank correlation at which two columns are one, whatever their names
EXACT_SUM = 1e-4  # an eigenvalue of the correlations that shows a total and its parts
CHECKED_SALES, SALES_PER_COLUMN = 2000, 10


class Lines:
    """Names tell which columns of a property belong together, and so do `sales`, if given."""

    def __init__(self, model: Model, sales: Batch | None = None) -> None:
        self.model, self.date = model, sale_date(model)
        self.is_property = is_sale_price(model.design)
        self.coordinates = pair = coordinates(model)
        self.location: Line = pair
        self._families: dict[str, list[str]] = {}
        if self.is_property:
            self.location += tuple(n for n in model.features if n not in pair and self._is_place(n))
            self._families = self._by_name()
        groups = [self.location, *self._families.values()]
        if self.is_property and sales is not None:
            groups += self._by_values(sales)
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
        named = (titles[key] for key, names in self._families.items() if names[0] in line)
        return next(named, line[0])

    def is_quantity(self, name: str) -> bool:
        """Whether a rate per unit of this column means anything."""
        if name in self.location or is_code(self.model, name):
            return False
        return not (self.is_property and not self.model.auto and is_code_name(name))

    @property
    def priced_codes(self) -> list[str]:
        """Codes of places that the model takes for quantities."""
        places = (name for name in self.location if name not in self.coordinates)
        return [name for name in places if not is_code(self.model, name)]

    def _is_place(self, name: str) -> bool:
        model = self.model
        if model.auto and name == model.auto.district:
            return True
        if is_place_code_name(name, model.features) and model.features[name].low is not None:
            return True
        levels = len(model.column_stats.counts.get(name, ()))
        return is_code(model, name) and levels >= FEWEST_PLACES and is_place_name(name)

    @cached_property
    def quantities(self) -> list[str]:
        """The columns that have a rate per unit, apart from the date."""
        return [n for n in self.model.features if n != self.date and self.is_quantity(n)]

    def _by_name(self) -> dict[str, list[str]]:
        """Each family's columns. The largest of the floor areas comes first."""
        families: dict[str, list[str]] = {}
        for name in self.quantities:
            unit = self.model.features[name].column.unit or ""
            if not NOT_ITS_OWN.search(words := name_words(name)):
                described = f"{words} {name_words(unit)}"
                for key in [k for k, hint in FAMILIES.items() if hint.search(described)][:1]:
                    families.setdefault(key, []).append(name)
        if areas := families.get("floor_area"):
            spans = {name: quantiles(self.model, name) for name in areas}
            areas.sort(key=lambda name: -np.median(spans[name]))
            least = np.median(spans[areas[0]]) / AREA_FACTOR
            families["floor_area"] = [name for name in areas if spans[name][-1] >= least]
        return families

    def _by_values(self, sales: Batch) -> Iterator[list[str]]:
        """Pairs that rise and fall together, and totals with their parts."""
        values = {name: sales.numbers[name][:CHECKED_SALES] for name in self.quantities}
        names = [name for name, v in values.items() if np.isfinite(v).mean() > 0.9]
        x = np.array([values[name] for name in names]).reshape(len(names), -1 if names else 0)
        x = x[:, np.isfinite(x).all(axis=0)]
        if len(names) < 2 or x.shape[1] < SALES_PER_COLUMN * len(names):
            return
        varying = np.ptp(x, axis=1) > 0
        x, kept = x[varying], np.array(names, object)[varying]
        if len(kept) < 2:
            return
        ranks = [np.searchsorted(np.sort(column), column) for column in x]
        yield from (list(kept[row]) for row in np.abs(np.corrcoef(ranks)) > SAME_THING)
        sizes, directions = np.linalg.eigh(np.corrcoef(x))
        sums = directions[:, sizes < EXACT_SUM]
        # The projection joins only columns of one sum, though each direction may mix several.
        yield from (list(kept[row]) for row in np.abs(sums @ sums.T) > 0.01)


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
