"""Searches among the subsets of a model's terms, from their Gram matrix alone.

A term is a group of columns that enter and leave together, and needs its parents: a product comes
only with its factors. Each search gives subsets of growing size, each the best that it found.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from fitline.arrays import Floats, Integers, Mask
from fitline.data.dataset import slices
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.spelling import Option

ALIASED = 1e-10  # a column with less of its variance left is explained by those before it
RIDGE = 1e-9  # lets dependent columns be inverted, for bounds only
BATCH = 2_048  # nodes of the search tree that are expanded at once
MAX_NODES = 10_000_000  # about a minute at most


def too_many() -> FitlineError:
    """The refusal of a search among all subsets that would not end in good time."""
    return FitlineError(
        _("There are too many subsets to compare. Name about 30 terms or fewer, or use {cure}."),
        cure=Option("method", "forward"),
    )


class Subset(NamedTuple):
    terms: tuple[int, ...]
    df: int  # the columns that count
    rss: float  # as a share of the target's sum of squares
    coef: Floats  # of all columns, with zeros for those left out


@dataclass(frozen=True)
class Terms:
    """What a search chooses among."""

    gram: Floats  # of columns scaled to length 1, with the target last
    columns: list[Integers]  # by term
    parents: list[frozenset[int]]  # by term
    max_df: int


class _Swept:
    """The sweep operator: a Gram matrix from which columns can be partialled out, and back."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.matrix = terms, terms.gram.copy(order="F")
        self.chosen = np.zeros(len(terms.columns), bool)
        self.swept = np.zeros(len(terms.gram) - 1, bool)
        self._widths = np.array([len(columns) for columns in terms.columns], int)
        self._firsts = np.array([columns[:1].sum() for columns in terms.columns], int)
        pairs = [(term, parent) for term, parents in enumerate(terms.parents) for parent in parents]
        self.products, self.factors = np.array(pairs, int).reshape(-1, 2).T

    @property
    def subset(self) -> Subset:
        chosen, last = tuple(np.flatnonzero(self.chosen).tolist()), self.matrix[:, -1]
        return Subset(chosen, int(self.swept.sum()), max(last[-1], 0), last[:-1] * self.swept)

    def add(self, term: int) -> None:
        self.chosen[term] = True
        self._sweep_in(self.terms.columns[term])

    def drop(self, term: int) -> None:
        self.chosen[term] = False
        for column in self.terms.columns[term][self.swept[self.terms.columns[term]]]:
            self._sweep(column)
        if self._widths @ self.chosen > self.swept.sum():  # aliased columns may count now
            for other in np.flatnonzero(self.chosen):
                self._sweep_in(self.terms.columns[other])

    def changes(self, among: Mask) -> tuple[Floats, Integers]:
        """For each term, how far adding or dropping it moves the RSS a column, and over how many.

        Only the entries of the terms `among` mean anything.
        """
        pivots, effects = (
            np.abs(self.matrix.diagonal()[self._firsts]),
            self.matrix[self._firsts, -1],
        )
        counts = (pivots > ALIASED).astype(int)
        changes = effects**2 / np.where(counts, pivots, np.inf)
        for term in np.flatnonzero(among & (self._widths != 1)):
            columns = self.terms.columns[term]
            if self.chosen[term]:
                columns = columns[self.swept[columns]]
            values, vectors = np.linalg.eigh(self.matrix[np.ix_(columns, columns)])
            real = np.abs(values) > ALIASED
            parts = (self.matrix[columns, -1] @ vectors[:, real]) ** 2 / np.abs(values[real])
            changes[term], counts[term] = parts.sum() / max(len(parts), 1), len(parts)
        return changes, counts

    def _sweep_in(self, columns: Integers) -> None:
        for column in columns[~self.swept[columns]]:
            if self.matrix[column, column] > ALIASED:
                self._sweep(column)

    def _sweep(self, column: int) -> None:
        pivot, line = self.matrix[column, column], self.matrix[column].copy()
        dger(-1 / pivot, line, line, a=self.matrix, overwrite_a=True)
        self.matrix[column] = self.matrix[:, column] = line / abs(pivot)
        self.matrix[column, column] = -1 / pivot
        self.swept[column] ^= True


def forward(terms: Terms) -> list[Subset]:
    """From no term, add the one that lowers the RSS most for each of its columns."""
    state = _Swept(terms)
    path = [state.subset]
    while True:
        ready = ~state.chosen
        ready[state.products[ready[state.factors]]] = False
        changes, counts = state.changes(ready)
        ready &= path[-1].df + counts <= terms.max_df
        if not ready.any():
            break
        state.add(int(np.where(ready, changes, -1).argmax()))
        path.append(state.subset)
    return path


def backward(terms: Terms) -> list[Subset]:
    """From all terms, drop the one that raises the RSS least for each of its columns."""
    state = _Swept(terms)
    for term in range(len(terms.columns)):
        state.add(term)
    path = [state.subset]
    while state.chosen.any():
        spare = state.chosen.copy()
        spare[state.factors[spare[state.products]]] = False
        state.drop(int(np.where(spare, state.changes(spare)[0], np.inf).argmin()))
        path.append(state.subset)
    return [subset for subset in reversed(path) if subset.df <= terms.max_df]


def best(terms: Terms) -> list[Subset]:
    """For each size, the subset of least RSS, by branch and bound (Furnival and Wilson, 1974)."""
    if len(greedy := forward(terms)) == 1:
        return greedy
    order = [*dict.fromkeys(term for s in greedy for term in s.terms)]  # the strongest first
    order += [term for term in range(len(terms.columns)) if term not in order]
    columns = np.concatenate([*(terms.columns[term] for term in order), [len(terms.gram) - 1]])
    gram = terms.gram[np.ix_(columns, columns)]
    singular = np.linalg.eigvalsh(gram[:-1, :-1]).min(initial=1) < 100 * RIDGE
    inverse = np.linalg.inv(gram[:-1, :-1] + singular * RIDGE * np.eye(len(gram) - 1))
    coef = inverse @ gram[:-1, -1]
    whole = np.block([[inverse, coef[:, None]], [coef, coef @ gram[:-1, -1] - gram[-1, -1]]])
    tree = _Tree(terms, order, 1e-5 if singular else 0.0)
    for subset in (*greedy, *backward(terms)):
        tree.offer(subset)
    tree.expand(0, _Nodes(gram[None], whole[None], np.zeros(1, np.int64), np.zeros(1, int)))
    return [_solved(terms, tree.found[df].terms) for df in sorted(tree.found)]


def _solved(terms: Terms, chosen: tuple[int, ...]) -> Subset:
    state = _Swept(terms)
    for term in chosen:
        state.add(term)
    return state.subset


class _Nodes(NamedTuple):
    """Subsets that have each taken or refused the first terms, over the columns of the others."""

    taken: Floats  # (nodes, k, k) the Gram matrix, with the terms taken partialled out
    possible: Floats  # the inverse for all terms not refused; its last entry is minus their RSS
    bits: Integers  # of the terms taken
    df: Integers

    def take(self, nodes: Any) -> "_Nodes":
        return _Nodes(*(part[nodes] for part in self))


@dataclass
class _Tree:
    """The state of a branch-and-bound search, which takes or refuses the terms in `order`."""

    terms: Terms
    order: list[int]
    slack: float  # by which a bound may be wrong
    found: dict[int, Subset] = field(default_factory=dict)
    visited: int = 0

    def offer(self, subset: Subset) -> None:
        known = self.found.get(subset.df)
        if subset.df <= self.terms.max_df and (not known or subset.rss < known.rss - 1e-14):
            self.found[subset.df] = subset

    def expand(self, depth: int, nodes: _Nodes) -> None:
        self.visited += len(nodes.df)
        if self.visited > MAX_NODES:
            raise too_many()  # too many subsets fit alike for bounds to rule them out
        term = self.order[depth]
        width = len(self.terms.columns[term])
        rest = (slice(None), slice(width, None), slice(width, None))
        refused = nodes._replace(
            taken=nodes.taken[rest], possible=_eliminated(nodes.possible, width)[0]
        )
        needs = sum(1 << parent for parent in self.terms.parents[term])
        able = nodes.take(nodes.bits & needs == needs)
        matrices, counted = _eliminated(able.taken, width)
        grown = _Nodes(matrices, able.possible[rest], able.bits | 1 << term, able.df + counted)
        self._record(grown)
        if depth + 1 < len(self.order):
            children = _Nodes._make(map(np.concatenate, zip(grown, refused, strict=True)))
            for part in map(children.take, slices(len(children.df), BATCH)):
                if (hopeful := self._hopeful(part)).any():
                    self.expand(depth + 1, part.take(hopeful))

    def _record(self, nodes: _Nodes) -> None:
        rss = nodes.taken[:, -1, -1]
        for df in np.unique(nodes.df).tolist():
            least = int(np.where(nodes.df == df, rss, np.inf).argmin())
            chosen = tuple(term for term in sorted(self.order) if nodes.bits[least] >> term & 1)
            self.offer(Subset(chosen, df, max(float(rss[least]), 0), np.empty(0)))

    def _hopeful(self, nodes: _Nodes) -> np.ndarray:
        """Whether a larger subset under each node could beat all those of its size or less."""
        known = np.full(len(self.terms.gram) + 1, np.inf)
        known[list(self.found)] = [subset.rss for subset in self.found.values()]
        to_beat = np.minimum.accumulate(known)[nodes.df + 1] - 1e-14
        bound = np.maximum(-nodes.possible[:, -1, -1] - self.slack, 0)
        return (bound < to_beat) & (nodes.df < self.terms.max_df)


def _eliminated(matrices: Floats, width: int) -> tuple[Floats, Integers]:
    """The Schur complements of the first columns, and how many of those counted."""
    counted = np.zeros(len(matrices), int)
    for _column in range(width):
        pivot, line = matrices[:, 0, 0], matrices[:, 0, 1:]
        scaled = line / np.where(pivot > ALIASED, pivot, np.inf)[:, None]
        matrices, counted = (
            matrices[:, 1:, 1:] - scaled[:, :, None] * line[:, None],
            counted + (pivot > ALIASED),
        )
    return matrices, counted
