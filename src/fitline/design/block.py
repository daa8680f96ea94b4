"""Rows as numbers: dense columns, and groups of sparse ones that are never made dense."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Integers, Mask, Sparse, Tensor, take_rows
from fitline.io.batch import Batch, Levels, as_indices

Key = tuple[str, str]  # a sparse column: its group, and its level's key
JOIN = "\x1f"  # between the levels of several categories in one key
MISSING = ""  # the key of the level that a category's gaps make
POOLED = "\x00"  # the key of the level that its rare levels make together


def levels_of(batch: Batch, name: str) -> Levels:
    """A column's levels, numbers such as postcodes included, with gaps as the last level."""
    codes, keys, labels = batch.levels.get(name) or _number_levels(batch.numbers[name])
    if len(codes) and codes.min() < 0:
        return Levels(np.where(codes < 0, len(keys), codes), [*keys, MISSING], [*labels, MISSING])
    return Levels(codes, keys, labels)


def sum_coded(values: Levels | Floats, keys: tuple[str, ...]) -> Floats:
    """A dummy for each level but the last, which is −1 in them all. A new level is all zeros."""
    codes, own, _labels = values if isinstance(values, Levels) else _number_levels(values)
    dummies = np.equal.outer(np.array(own, str), keys).astype(float)
    table = np.vstack([dummies[:, :-1] - dummies[:, -1:], np.full(len(keys) - 1, np.nan)])
    return table[codes]


def _number_levels(values: Floats) -> Levels:
    distinct, indices = np.unique(values, return_inverse=True)
    keys = [number_key(value) for value in distinct.tolist() if value == value]
    return Levels(np.where(np.isnan(values), -1, indices).astype(np.int32), keys, keys)


def number_key(value: float) -> str:
    return f"{value + 0.0:.15g}"


def is_missing(batch: Batch, name: str) -> Mask:
    if name in batch.levels:
        return batch.levels[name].codes < 0
    return np.isnan(batch.numbers[name])


def _taken(values: Tensor | None, rows: Mask | Integers | slice) -> Tensor | None:
    return None if values is None else values[rows]


@dataclass(frozen=True, eq=False)
class Coded:
    """Sparse columns of which each row fills the one that its code names, and `mix` others."""

    name: str
    keys: list[str]
    codes: Integers  # -1 for none
    values: Floats | None = None  # 1 if not given
    mix: Sparse | None = None  # CSR, (rows, keys): each level's chance where the level is missing

    def take(self, rows: Mask | Integers | slice) -> "Coded":
        values, mix = _taken(self.values, rows), _taken(self.mix, rows)
        return Coded(self.name, self.keys, self.codes[rows], values, mix)

    @cached_property
    def bins(self) -> Integers:
        """The codes from 1, with 0 for none, in the type that `np.bincount` works in."""
        return np.add(self.codes, 1, dtype=np.intp)

    def used(self) -> Mask:
        """Which keys have a row."""
        used = np.bincount(self.bins, minlength=len(self.keys) + 1)[1:] > 0
        if self.mix is not None:
            used[self.mix.indices] = True
        return used

    def times(self, table: Floats) -> Floats:
        """These columns times `table`, which has a row for each key."""
        picked: Floats = np.concatenate([table, np.zeros((1, *table.shape[1:]))])[self.codes]
        if self.mix is not None:
            picked += self.mix @ table
        return picked if self.values is None else (picked.T * self.values).T


@dataclass(frozen=True, eq=False)
class Scattered:
    """Sparse columns that came as a SciPy matrix."""

    name: str
    keys: list[str]
    matrix: Sparse  # CSR

    def take(self, rows: Mask | Integers | slice) -> "Scattered":
        return Scattered(self.name, self.keys, self.matrix[rows])

    def used(self) -> Mask:
        return np.ones(len(self.keys), bool)

    def times(self, table: Floats) -> Floats:
        return np.asarray(self.matrix @ table)


@dataclass(frozen=True, eq=False)
class Block:
    """Some usable rows of a source."""

    x: Tensor  # (rows, dense columns), of any real type and order; perhaps the caller's own memory
    y: Tensor  # on the fitted scale, less any offset
    weights: Tensor | None
    where: range | Integers  # see `indices`
    groups: tuple[Coded | Scattered, ...] = ()
    clusters: Levels | None = None
    device: str | None = None  # where to summarise host rows, if not on the host
    source: Batch | None = None  # new rows as they were read, if an imputer may have filled them
    second_clusters: Levels | None = None
    absorbed: Batch | None = None  # the columns of absorbed effects, and then of any clusters
    leverage: Floats | None = None  # at weight 1, from effects that were taken out of x and y
    offset: Floats | None = None

    def __len__(self) -> int:
        return len(self.where)

    @property
    def indices(self) -> Integers:
        """Each row's 0-based index in the whole source, whatever the batches and workers."""
        where = self.where
        return np.arange(where.start, where.stop, where.step) if isinstance(where, range) else where

    def with_offset(self, values: Floats) -> Floats:
        """Targets or fitted values of these rows, with the offset put back."""
        return values if self.offset is None else values + self.offset

    @property
    def has_gaps(self) -> bool:
        """Whether a feature is missing. Only a block encoded without an imputer is sure to tell."""
        return any(MISSING in group.keys[-1:] for group in self.groups if isinstance(group, Coded))

    @cached_property
    def keys(self) -> list[Key]:
        return [(group.name, key) for group in self.groups for key in group.keys]

    @cached_property
    def sparse(self) -> Sparse:
        """All groups side by side as CSR, with a column for each of `keys`."""
        from scipy.sparse import csr_array, diags_array, hstack

        coded = [group for group in self.groups if isinstance(group, Coded)]
        if len(coded) < len(self.groups):
            return next(group.matrix for group in self.groups if isinstance(group, Scattered))
        shape = (len(self), len(coded))
        columns, values, start = np.empty(shape, np.int32), np.ones(shape), 0
        for index, group in enumerate(coded):
            columns[:, index] = np.maximum(group.codes, 0) + start
            if group.values is not None:
                values[:, index] = group.values
            values[group.codes < 0, index] = 0
            start += len(group.keys)
        starts = np.arange(len(self) + 1, dtype=np.int32) * len(coded)
        matrix = csr_array((values.ravel(), columns.ravel(), starts), shape=(len(self), start))
        if all(group.mix is None for group in coded):
            return matrix
        mixes = [
            csr_array((len(self), len(g.keys)))
            if g.mix is None
            else (g.mix if g.values is None else diags_array(g.values) @ g.mix)
            for g in coded
        ]
        return matrix + hstack(mixes, format="csr")

    def pieces(self, size: int) -> Iterator["Block"]:
        """The rows in runs of this many."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def take(self, rows: Mask | Integers | slice) -> "Block":
        """The rows that a NumPy mask, an array of indices or a slice picks."""
        rows = as_indices(rows)
        clusters, second = self.clusters, self.second_clusters
        return replace(
            self,
            x=take_rows(self.x, rows),
            y=self.y[rows],
            weights=_taken(self.weights, rows),
            where=self.where[rows] if isinstance(rows, slice) else self.indices[rows],
            groups=tuple(group.take(rows) for group in self.groups),
            clusters=clusters and clusters._replace(codes=clusters.codes[rows]),
            second_clusters=second and second._replace(codes=second.codes[rows]),
            source=None,
            absorbed=self.absorbed and self.absorbed.take(rows),
            leverage=_taken(self.leverage, rows),
            offset=_taken(self.offset, rows),
        )
