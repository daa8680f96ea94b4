"""The lines of an adjustment grid. Columns that measure one thing share a line.

A model splits one effect among such columns in an arbitrary way, often with opposite signs. Only
their sum means anything.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.effects import Attribute, Row, attributes
from fitline.model.model import Model
from fitline.valuation.roles import CHECKED_SALES, HomeRoles

Line = tuple[str, ...]  # its columns
# Lines that stand for no column.
EARLIER_SALE: Line = ("(earlier sale)",)
AVERAGED: Line = ("(averaged over the unknown)",)

SAME_THING = 0.97  # the rank correlation at which two columns are one, whatever their names
EXACT_SUM = 1e-4  # an eigenvalue of the correlations that shows a total and its parts
IN_THE_SUM = 0.01
SALES_PER_COLUMN = 10  # with fewer, columns may go together by chance
MOSTLY_KNOWN = 0.9  # a column with more gaps would leave too few complete sales


class Lines(HomeRoles):
    """Names tell which columns belong together, and so do `sales`, given in a random order."""

    def __init__(self, model: Model, sales: Batch | None = None) -> None:
        super().__init__(model, sales)
        groups = [self.location, *self.families.values()]
        if self.is_property and sales is not None and (table := self._table(sales)):
            groups += [*_twins(*table), *_sums(*table)]
        self.all = _merged(attributes(model), groups)
        self._by_column = {name: line for line in self.all for name in line}

    def of(self, name: str) -> Line:
        """Return the column's line. One that the model does not use has a line to itself."""
        return self._by_column.get(name, (name,))

    def is_mapped(self, known: Row) -> bool:
        """Whether the coordinates are among what is known of a home."""
        return bool(self.coordinates) and known.keys() >= set(self.coordinates)

    def parts(self, line: Line) -> list[Attribute]:
        """The line's attributes: its columns, with latitude and longitude as one."""
        if line in (EARLIER_SALE, AVERAGED):
            return []
        pair = self.coordinates
        return list(dict.fromkeys(pair if name in pair else (name,) for name in line))

    def title(self, line: Line) -> str:
        if len(line) == 1:
            return _("Its earlier sale") if line == EARLIER_SALE else line[0]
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
        named = (titles[key] for key, names in self.families.items() if names and names[0] in line)
        return next(named, line[0])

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


def _twins(names: list[str], x: Floats) -> list[list[str]]:
    """Columns that rise and fall together."""
    ranks = [np.searchsorted(np.sort(column), column) for column in x]
    return [list(compress(names, row)) for row in np.abs(np.corrcoef(ranks)) > SAME_THING]


def _sums(names: list[str], x: Floats) -> list[list[str]]:
    """The columns of each total with its parts."""
    sizes, directions = np.linalg.eigh(np.corrcoef(x))
    sums = directions[:, sizes < EXACT_SUM]
    # The projection joins only columns of one sum, though each direction may mix several.
    joined = np.abs(sums @ sums.T) > IN_THE_SUM
    return [list(compress(names, row)) for row in joined]


def _merged(singles: list[Attribute], groups: list[Sequence[str]]) -> list[Line]:
    """The attributes, with those of each group joined into one."""
    lines: list[Line] = list(singles)
    for group in groups:
        joined = [line for line in lines if not set(line).isdisjoint(group)]
        if len(joined) > 1:
            lines[lines.index(joined[0])] = tuple(name for line in joined for name in line)
            lines = [line for line in lines if line not in joined[1:]]
    return lines
