"""The terms on offer, each with the shape of the prior that shrinks it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor, Term
from fitline.io.batch import Batch, Column
from fitline.io.hashing import row_hashes

MAX_LEVELS = 2000  # in all categories together, apart from the largest
MAX_CELLS = 10_000_000  # the largest category's levels times those, which sets the memory
MAX_SLOPES = 150  # levels of a category that may have a slope each
FEW_VALUES = 16  # a number with no more has a knot at each
MAX_LABELS = 100  # values of an amount that may have an effect each
ROWS_PER_VALUE = 5  # on average, for each value to have a knot or a level
PIECES = 8  # of a curve
FINE_PIECES = 12  # likewise, past MANY_ROWS
MANY_ROWS = 3000  # which leave 250 for each fine piece
SKEWED = 0.1  # from this skewness on, a line is tried on a log scale
SKEWED_WITH_ZEROS = 1.0  # more, since the log then needs an arbitrary shift


@dataclass(frozen=True, eq=False)
class Candidate:
    """A term whose coefficients have the prior precision `prior_precision / variance`."""

    term: Term
    family: str  # the terms of one family share what is learnt about their variances
    prior_precision: Floats | float = 1.0  # a matrix, or its diagonal
    least_variance: float = 0.0  # known beforehand, on the fitted scale


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A numeric column, as the sample shows it."""

    name: str
    known: Floats  # sorted, and not all equal
    is_date: bool

    @cached_property
    def distinct(self) -> int:
        """How many different values it has."""
        return int(np.count_nonzero(np.diff(self.known))) + 1

    def lines(self, also_raw: bool) -> list[Candidate]:
        """A slope on the column's own scale, or on a log scale if it is skewed."""
        factors = [self.straightened()]
        if also_raw and factors[0].function:
            factors.append(Factor("", (self.name,)))
        return [
            Candidate(Term((f,)), "lines", _spread(self._apply(f, self.known)) ** 2)
            for f in factors
        ]

    def curve(self) -> list[Candidate]:
        """Ramps between quantiles, whose prior is a random walk: wider ones may rise further."""
        knots = self.knots
        if len(knots) < 3:
            return []
        line = self.straightened()
        widths = np.diff(self._apply(line, knots)) / _spread(self._apply(line, self.known))
        ramps = Factor("ramps", (self.name,), tuple(knots.tolist()))
        return [Candidate(Term((ramps,)), "curves", 1 / widths.clip(1e-3, 4))]

    def labels(self) -> list[Candidate]:
        """Levels for a number with many values that repeat, as those of a tax rate do."""
        most = min(len(self.known) / ROWS_PER_VALUE, MAX_LABELS)
        if self.is_date or not FEW_VALUES < self.distinct <= most:
            return []
        return [Candidate(levels_term(self.name), "labels")]

    def rank(self) -> Factor:
        """A bounded score with mean 0 and variance 1, so that no product of two can run away."""
        knots = self.knots
        indices = sum(np.searchsorted(self.known, knots, side) for side in ("left", "right"))
        values = np.interp(self.known, knots, indices)
        scores = (indices - values.mean()) / (values.std() or 1)
        return Factor("rank", (self.name,), (*knots.tolist(), *scores.round(4).tolist()))

    @cached_property
    def knots(self) -> Floats:
        """Where the curve and the rank may bend."""
        if self.distinct <= min(FEW_VALUES, len(self.known) / ROWS_PER_VALUE):
            return np.unique(self.known)
        pieces = PIECES if len(self.known) <= MANY_ROWS else FINE_PIECES
        shares = np.r_[np.linspace(0, 1, pieces + 1), 0.02, 0.98]
        knots = np.quantile(self.known, shares, method="nearest")
        return np.unique(knots.round(4 - int(np.floor(np.log10(_spread(self.known))))))

    def straightened(self) -> Factor:
        """The column itself, or its log if that is less skewed."""
        raw, low = Factor("", (self.name,)), float(self.known[0])
        if self.is_date or low < 0 or np.isin(self.known, self.known[[0, -1]]).all():
            return raw
        shift = 0.0 if low else float(f"{np.median(self.known[self.known > 0]):.2g}")
        log = Factor("floored_log", (self.name,), (shift, low / 4))
        skew = _skew(self.known)
        skewed = skew > (SKEWED if low else SKEWED_WITH_ZEROS)
        helps = abs(_skew(self._apply(log, self.known))) < skew
        return log if skewed and helps and self.known[-1] > 2 * low else raw

    def _apply(self, factor: Factor, values: Floats) -> Floats:
        return factor.evaluate({self.name: values})[:, 0]


def numbers(columns: Iterable[Column], batch: Batch) -> dict[str, NumericColumn]:
    """The numeric columns that vary."""
    found = {}
    for column in columns:
        values = batch.numbers.get(column.name, np.empty(0))
        known = np.sort(values[~np.isnan(values)])
        if len(known) and known[0] < known[-1]:
            found[column.name] = NumericColumn(column.name, known, column.kind == "date")
    return found


def categories(columns: Iterable[Column], known: Mapping[str, NumericColumn]) -> list[Candidate]:
    """An effect for each level of the other columns, such as one that holds only 1s and gaps."""
    return [Candidate(levels_term(c.name), "levels") for c in columns if c.name not in known]


def room(candidates: Iterable[Candidate], batch: Batch) -> int:
    """How many levels may stand beside those of the largest category."""
    groups = {candidate.term.categories for candidate in candidates}
    return min(MAX_LEVELS, MAX_CELLS // max((level_count(batch, *g) for g in groups), default=1))


def affordable(candidates: Sequence[Candidate], batch: Batch) -> list[Candidate]:
    """The candidates that there is room for, with the largest category last, where it is cheap."""
    sizes = {c: level_count(batch, *c.term.categories) for c in candidates if c.term.categories}
    largest = max((c for c in sizes if not c.term.numeric), key=sizes.__getitem__, default=None)
    others = sorted(
        (c for c in sizes if c is not largest), key=lambda c: (c.family != "levels", sizes[c])
    )
    totals, most = np.cumsum([sizes[c] for c in others]), room(candidates, batch)
    dear = {c for c, total in zip(others, totals, strict=True) if total > most}
    return sorted((c for c in candidates if c not in dear), key=lambda c: c is largest)


def products(ranks: Mapping[str, Factor], strength: Mapping[str, float]) -> list[Candidate]:
    """A product for each pair. Strong columns are the likeliest to interact, so shrink least."""
    strongest = max((strength[name] for name in ranks), default=1)
    share = {name: max(strength[name] / strongest, 1e-4) for name in ranks}
    return [
        Candidate(Term((ranks[a], ranks[b])), "interactions", 1 / (share[a] * share[b]))
        for a, b in combinations(ranks, 2)
    ]


def by_level(name: str, factors: Iterable[Factor], family: str) -> list[Candidate]:
    """For each factor, a slope for each level of a category."""
    return [Candidate(Term((Factor("C", (name,)), factor)), family) for factor in factors]


def level_count(batch: Batch, *names: str) -> int:
    """How many values a column has, or how many combinations several have. A gap is one."""
    return len(np.unique(row_hashes(batch, names)))


def levels_term(*names: str) -> Term:
    return Term(tuple(Factor("C", (name,)) for name in names))


def _spread(values: Floats) -> float:
    """The standard deviation of sorted values, which a few wild ones cannot inflate."""
    cut = len(values) // 200
    low, high = values[cut], values[-1 - cut]
    return float((values.clip(low, high) if low < high else values).std())


def _skew(values: Floats) -> float:
    scaled = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(scaled * scaled * scaled))
