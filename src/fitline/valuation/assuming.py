"""Values for the attributes that a person left out, taken from similar sales.

A large house has a large garage, and an estate's name fixes its place on the map. The typical
values of the whole market would miss both.
"""

from itertools import cycle, islice

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.model.effects import Attribute, Row, batch_of, is_ordered, scores
from fitline.valuation.likeness import Position
from fitline.valuation.sales import Sale, Sales, Until

SIMILAR_SALES, FEWEST_SALES = 25, 5
IMPLIED = 0.75  # a level that explains this much of another attribute's variance settles it
LINKED = 0.3  # and this much ties the two together, as a district is tied to a place
BANDS = 20


class Assumer:
    def __init__(self, sales: Sales) -> None:
        self.sales, self.model, self.likeness = sales, sales.model, sales.likeness
        self._shares: dict[Attribute, dict[Attribute, float]] = {}
        self._sample: dict[Attribute, Position] = {}

    def completed(
        self, home: Row, assumed: list[Attribute], until: Until
    ) -> tuple[Row, float] | None:
        """The home with its gaps filled, and the fitted-scale variance that guessing adds."""
        spreads = self.likeness.spreads
        tells = {given: self._explains(given) for given in spreads if given not in assumed}
        # An attribute counts for its own effect, and for the unknown ones that it hints at.
        stakes = {g: sum(told[a] * spreads[a] for a in assumed) for g, told in tells.items()}
        for given in self.likeness.level_scores.keys() & tells.keys():
            if any(tells[given][attribute] > IMPLIED for attribute in assumed):
                stakes[given] += 100 * sum(spreads.values())  # its own sales first, however unlike
        similar = self.sales.nearest(home, stakes, SIMILAR_SALES, until)
        if len(similar) < FEWEST_SALES:
            return None
        guesses = [self._guesses(home, attribute, similar, tells) for attribute in assumed]
        whole = [
            {n: v for part in parts for n, v in part.items()}
            for parts in zip(*guesses, strict=True)
        ]
        rows = [home | guess for some in (*guesses, whole) for guess in some]
        *singly, together = scores(self.model, batch_of(self.model, rows)).reshape(-1, len(similar))
        home = dict(home)
        for attribute, some, worth in zip(assumed, guesses, singly, strict=True):
            home |= self._middle(attribute, some, worth)
        if not len(together := together[np.isfinite(together)]):
            return home, 0.0
        # Middling parts need not make a middling whole, nor a real address. So the attribute that
        # matters most, and the levels that go with it, come from the sale that best centres it.
        chief = assumed[int(np.argmax([np.nan_to_num(np.std(worth)) for worth in singly]))]
        names = [name for a in assumed if a == chief or self._linked(a, chief) for name in a]
        donors = [guess for guess in whole if not _has_gap(guess, chief)]
        homes = [home | {name: donor[name] for name in names} for donor in donors] or [home]
        worths = scores(self.model, batch_of(self.model, homes))
        best = int(np.argmin(np.nan_to_num(np.abs(worths - np.median(together)), nan=np.inf)))
        return homes[best], float(np.mean((together - worths[best]) ** 2))

    def _guesses(
        self,
        home: Row,
        attribute: Attribute,
        similar: list[Sale],
        tells: dict[Attribute, dict[Attribute, float]],
    ) -> list[Row]:
        """One value for each similar sale; only from the same level, if that settles it."""
        donors = similar
        for given in sorted(tells, key=lambda given: (tells[given][attribute], given)):
            if given in self.likeness.level_scores and tells[given][attribute] > IMPLIED:
                donors = [s for s in similar if s.home[given[0]] == home[given[0]]] or donors
        repeated = islice(cycle(donors), len(similar))
        return [{name: sale.home[name] for name in attribute} for sale in repeated]

    def _middle(self, attribute: Attribute, guesses: list[Row], worth: Floats) -> Row:
        """The median number, or the middling level or place; a gap if most have one."""
        usable = np.isfinite(worth)
        if is_ordered(self.model, attribute):
            worth = np.array([guess[attribute[0]] for guess in guesses], float)
            if np.isnan(worth).mean() > 0.5:
                return {attribute[0]: np.nan}
            usable &= np.isfinite(worth)
        indices = np.flatnonzero(usable)[np.argsort(worth[usable], kind="stable")]
        return guesses[int(indices[len(indices) // 2])] if len(indices) else {}

    def _linked(self, one: Attribute, other: Attribute) -> bool:
        if is_ordered(self.model, one):
            return False
        return max(self._explains(one)[other], self._explains(other)[one]) > LINKED

    def _explains(self, given: Attribute) -> dict[Attribute, float]:
        """The share of each attribute's variance that this one explains in the first rows."""
        if given not in self._shares:
            self._sample = self._sample or self.likeness.positions(self.sales.table.sample)
            keys = self._sample[given][1]
            if given not in self.likeness.level_scores:
                keys = np.round(keys * BANDS)
            groups = np.unique(keys, return_inverse=True)[1]
            self._shares[given] = {
                attribute: _explained(groups, position[0]) * (len(given) == 1)
                for attribute, position in self._sample.items()
            }
        return self._shares[given]


def _has_gap(home: Row, attribute: Attribute) -> bool:
    return any(home[name] != home[name] for name in attribute)


def _explained(groups: Integers, values: Floats) -> float:
    """The adjusted R² of group means."""
    known = np.isfinite(values)
    groups, values = groups[known], values[known]
    counts = np.bincount(groups)
    spare = len(values) - np.count_nonzero(counts)
    if spare < FEWEST_SALES:
        return 0.0
    values = values.clip(*np.quantile(values, [0.005, 0.995]))  # one stray place is no variance
    if not np.ptp(values):
        return 0.0
    within = values - (np.bincount(groups, values) / np.maximum(counts, 1))[groups]
    return max(1 - float(within @ within / spare / values.var(ddof=1)), 0.0)
