"""The lines of an adjustment grid. Columns that measure one thing share a line.

A model splits one effect among such columns in an arbitrary way, often with opposite signs. Only
their sum means anything.
"""

from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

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
IN_THE_SUM = 0.01  # two columns with less weight together in that direction are not of one sum
SALES_PER_COLUMN = 10  # with fewer, columns may go together by chance
MOSTLY_KNOWN = 0.9  # a column with more gaps would leave too few complete sales


class Lines(HomeRoles):
    """Names tell which columns belong together, and so do `sales`, given in a random order."""

    def __init__(self, model: Model, sales: Batch | None = None) -> None:
        super().__init__(model, sales)
        groups = [self.location, *self.families.values()]
        if self.is_property and sales is not None:
            groups += _related(sales, self.quantities)
        self._by_column = _merged(attributes(model), groups)
        self.all = list(dict.fromkeys(self._by_column.values()))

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


def _related(sales: Batch, quantities: list[str]) -> list[list[str]]:
    """Group the columns that rise and fall together, and then each total with its parts."""
    values = {name: sales.numbers[name][:CHECKED_SALES] for name in quantities}
    known = {name: v for name, v in values.items() if np.isfinite(v).mean() > MOSTLY_KNOWN}
    complete = np.isfinite([*known.values()]).all(axis=0)
    if complete.sum() < SALES_PER_COLUMN * len(known):
        return []
    varying = {name: v[complete] for name, v in known.items() if np.ptp(v[complete])}
    if len(varying) < 2:
        return []
    ranks = [np.searchsorted(np.sort(column), column) for column in varying.values()]
    twins = np.abs(np.corrcoef(ranks)) > SAME_THING
    sizes, directions = np.linalg.eigh(np.corrcoef([*varying.values()]))
    sums = directions[:, sizes < EXACT_SUM]
    # The projection joins only columns of one sum, though each direction may mix several.
    in_one_sum = np.abs(sums @ sums.T) > IN_THE_SUM
    return [list(compress(varying, row)) for row in (*twins, *in_one_sum)]


def _merged(singles: list[Attribute], groups: list[Sequence[str]]) -> dict[str, Line]:
    """Return each column's line: its attribute, joined to all that share a group with it."""
    lines = {name: attribute for attribute in singles for name in attribute}
    for group in groups:
        met = (line for line in dict.fromkeys(lines.values()) if not set(line).isdisjoint(group))
        joined = tuple(chain(*met))
        lines |= dict.fromkeys(joined, joined)
    return lines
