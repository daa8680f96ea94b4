"""The terms on offer, each with the shape of the prior that shrinks it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor, Term
from fitline.design.encoding import levels_of
from fitline.io.batch import Batch, Column

MAX_LEVELS = 2000  # in all categories together, apart from the largest
MAX_CELLS = 10_000_000  # the largest category's levels times those, which sets the memory
MAX_INTERACTING = 14
MAX_SLOPES = 150  # levels of a category that may have a slope each


@dataclass(frozen=True, eq=False)
class Candidate:
    """A term whose coefficients have the prior precision `prior_precision / variance`."""

    term: Term
    family: str  # the terms of one family share what is learnt about their variances
    prior_precision: Floats | float = 1.0  # a matrix, or its diagonal


@dataclass(frozen=True, eq=False)
class Number:
    """A numeric column, as the sample shows it."""

    name: str
    known: Floats  # sorted, and not all equal
    is_date: bool

    def lines(self, also_raw: bool) -> list[Candidate]:
        """A slope on the column's own scale, or on a log scale if it is skewed."""
        factors = [self._straightened()]
        if also_raw and factors[0].function:
            factors.append(Factor("", (self.name,)))
        return [
            Candidate(Term((f,)), "lines", _spread(self._apply(f, self.known)) ** 2)
            for f in factors
        ]

    def curve(self) -> list[Candidate]:
        """Ramps between quantiles, whose prior is a random walk: wider ones may rise further."""
        knots = self._knots()
        if len(knots) < 3:
            return []
        line = self._straightened()
        widths = np.diff(self._apply(line, knots)) / _spread(self._apply(line, self.known))
        ramps = Factor("ramps", (self.name,), tuple(knots.tolist()))
        return [Candidate(Term((ramps,)), "curves", 1 / widths.clip(1e-3, 4))]

    def labels(self) -> list[Candidate]:
        """Levels for a number whose values repeat, as those of a postcode or a tax rate do."""
        distinct = len(np.unique(self.known))
        most = len(self.known) / 2 if self.is_code else min(len(self.known) / 5, 100)
        if self.is_date or not 2 < distinct <= most:
            return []
        return [Candidate(_levels(self.name), "levels" if self.is_code else "labels")]

    def rank(self) -> Factor:
        """A bounded score with mean 0 and variance 1, so that no product of two can run away."""
        knots = self._knots()
        indices = sum(np.searchsorted(self.known, knots, side) for side in ("left", "right"))
        values = np.interp(self.known, knots, indices)
        scores = (indices - values.mean()) / (values.std() or 1)
        return Factor("rank", (self.name,), (*knots.tolist(), *scores.round(4).tolist()))

    @property
    def is_code(self) -> bool:
        """Whether the values are like postcodes: whole, long, of one length, and not round."""
        low, high = self.known[0], self.known[-1]
        if not 2100 < low < high < 10 ** np.floor(np.log10(low) + 1) or (self.known % 1).any():
            return False
        return bool(np.mean(self.known % 10 == 0) < 0.9)

    def _knots(self) -> Floats:
        pieces = (8 if len(self.known) <= 3000 else 12) * (2 if self.is_date else 1)
        shares = np.r_[np.linspace(0, 1, pieces + 1), 0.02, 0.98]
        knots = np.quantile(self.known, shares, method="nearest")
        return np.unique(knots.round(4 - int(np.floor(np.log10(_spread(self.known))))))

    def _straightened(self) -> Factor:
        raw, low = Factor("", (self.name,)), float(self.known[0])
        if self.is_date or low < 0 or np.isin(self.known, self.known[[0, -1]]).all():
            return raw
        shift = 0.0 if low else float(f"{np.median(self.known[self.known > 0]):.2g}")
        log = Factor("floored_log", (self.name,), (shift, low / 4))
        skew = _skew(self.known)
        helps = abs(_skew(self._apply(log, self.known))) < skew > (0.1 if low else 1)
        return log if helps and self.known[-1] > 2 * low else raw

    def _apply(self, factor: Factor, values: Floats) -> Floats:
        return factor.evaluate({self.name: values})[:, 0]


def numbers(columns: Iterable[Column], batch: Batch) -> dict[str, Number]:
    """The numeric columns that vary."""
    found = {}
    for column in columns:
        values = batch.numbers.get(column.name, np.empty(0))
        known = np.sort(values[~np.isnan(values)])
        if len(known) and known[0] < known[-1]:
            found[column.name] = Number(column.name, known, column.kind == "date")
    return found


def categories(columns: Iterable[Column], known: Mapping[str, Number]) -> list[Candidate]:
    """An effect for each level of the other columns, such as one that holds only 1s and gaps."""
    return [Candidate(_levels(c.name), "levels") for c in columns if c.name not in known]


def room(candidates: Iterable[Candidate], batch: Batch) -> int:
    """How many levels may stand beside those of the largest category."""
    names = {name for candidate in candidates for name in candidate.term.categories}
    return min(MAX_LEVELS, MAX_CELLS // max((level_count(batch, n) for n in names), default=1))


def affordable(candidates: Sequence[Candidate], batch: Batch) -> list[Candidate]:
    """The candidates that there is room for, with the largest category last, where it is cheap."""
    sizes = {c: level_count(batch, c.term.categories[0]) for c in candidates if c.term.categories}
    largest = max((c for c in sizes if not c.term.numeric), key=sizes.__getitem__, default=None)
    others = sorted(
        (c for c in sizes if c is not largest), key=lambda c: (c.family != "levels", sizes[c])
    )
    totals, most = np.cumsum([sizes[c] for c in others]), room(candidates, batch)
    dear = {c for c, total in zip(others, totals, strict=True) if total > most}
    return sorted((c for c in candidates if c not in dear), key=lambda c: c is largest)


def interactions(
    known: Mapping[str, Number], strength: Mapping[str, float], batch: Batch, indices: Sequence[str]
) -> list[Candidate]:
    """Products of the strongest numbers, and slopes that differ by the strongest categories.

    `indices` names the coordinates, along which a slope by level would mean nothing.
    """
    ordered = sorted((n for n in strength if strength[n] > 0), key=lambda name: -strength[name])
    ranks = {
        name: known[name].rank() for name in [n for n in ordered if n in known][:MAX_INTERACTING]
    }
    most = min(batch.size / 8, MAX_SLOPES)
    groups = [n for n in ordered if n in batch.levels and 1 < level_count(batch, n) <= most]
    # Strong columns are the likeliest to interact, so their products are shrunk least.
    share = {name: max(strength[name] / strength[next(iter(ranks))], 1e-4) for name in ranks}
    products = [
        Candidate(Term((ranks[a], ranks[b])), "interactions", 1 / (share[a] * share[b]))
        for a, b in combinations(ranks, 2)
    ]
    return products + [
        Candidate(Term((Factor("C", (name,)), rank)), "slopes")
        for name in groups[:3]
        for rank in [ranks[number] for number in ranks if number not in indices][:2]
    ]


def level_count(batch: Batch, name: str) -> int:
    return int(np.count_nonzero(np.bincount(levels_of(batch, name).codes)))


def _levels(name: str) -> Term:
    return Term((Factor("C", (name,)),))


def _spread(values: Floats) -> float:
    """The standard deviation of sorted values, which a few wild ones cannot inflate."""
    cut = len(values) // 200
    low, high = values[cut], values[-1 - cut]
    return float((values.clip(low, high) if low < high else values).std())


def _skew(values: Floats) -> float:
    scaled = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(scaled * scaled * scaled))
