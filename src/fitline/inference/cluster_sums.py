"""Sums by cluster. Those of two sets of rows merge by the clusters' names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.devices import to_host
from fitline.design.block import Block, Coded
from fitline.design.column_map import BASELINE, ColumnMap
from fitline.stats.levels import adding, united

UNMERGED_VALUES = 2**22  # so many take 32 MB; merging fewer would mostly cost time
COUNTED_CELLS = 4  # with no more possible cells a row, counting is quicker than sorting
EVERY_COLUMN = slice(None)
NO_CLUSTER = -1  # the owner of a term that has no rows
SEVERAL = -2  # the owner of a term that has rows in more than one cluster


@dataclass(frozen=True, eq=False)
class CodedSums:
    """A row of sums for each cell, which is a combination of codes.

    Adding only lists the cells of both, so a cell may repeat until `merged`. That is done once the
    values are twice as many as after the last time, and `slack` more.
    """

    runs: list[tuple[Integers, Floats]]  # codes as (columns, cells), and sums as (cells, k)
    slack: int = UNMERGED_VALUES
    merged_size: int = 0

    @cached_property
    def codes(self) -> Integers:
        return np.hstack([codes for codes, _sums in self.runs])

    @cached_property
    def sums(self) -> Floats:
        return np.vstack([sums for _codes, sums in self.runs])

    def merged(self, columns: list[int] | slice = EVERY_COLUMN) -> "CodedSums":
        """The sums by some columns of the codes, or by all, in the order of those codes."""
        codes, indices = distinct(self.codes[columns])
        sums = adding(indices, codes.shape[1]) @ self.sums
        return CodedSums([(codes, sums)], self.slack, sums.size)

    def recoded(self, recodings: list[Integers]) -> "CodedSums":
        """The same sums, with new codes in the first columns."""
        codes = [recoding[old] for recoding, old in zip(recodings, self.codes, strict=False)]
        return CodedSums([(np.vstack([*codes, self.codes[len(codes) :]]), self.sums)])

    def __add__(self, other: "CodedSums") -> "CodedSums":
        both = replace(self, runs=self.runs + other.runs)
        size = sum(sums.size for _codes, sums in both.runs)
        return both.merged() if size > 2 * self.merged_size + self.slack else both


@dataclass(frozen=True, eq=False)
class Owners:
    """For each of some dummies, the one cluster that has its rows, or SEVERAL, or NO_CLUSTER."""

    clusters: Integers  # (ways, dummies)

    @classmethod
    def of(
        cls, found: list[tuple[Integers, Integers | slice]], codes: Integers, count: int
    ) -> "Owners":
        """`found` pairs dummies with the rows that set them. `codes` are the rows' clusters."""
        owners = np.full((len(codes), count), NO_CLUSTER)
        for owner, clusters in zip(owners, codes, strict=True):
            for slots, picked in found:
                owner[slots] = clusters[picked]
                owner[slots[owner[slots] != clusters[picked]]] = SEVERAL
        return cls(owners)

    def __add__(self, other: "Owners") -> "Owners":
        mine, theirs = self.clusters, other.clusters
        agree = (theirs == NO_CLUSTER) | (theirs == mine)
        return Owners(np.where(mine == NO_CLUSTER, theirs, np.where(agree, mine, SEVERAL)))

    @property
    def alone(self) -> Mask:
        """Which dummies are set in one cluster only, by either way of clustering."""
        return np.asarray(self.clusters.max(axis=0) >= 0)


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """What a pass over the rows gathers by cluster, for one or two ways of clustering."""

    keys: list[Sequence[Any]]  # by way
    by_cluster: CodedSums  # coded by each way
    by_group: CodedSums  # coded by each way and, last, the group of the eliminated category
    owners: Owners  # see `owners_of`

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        other = other if other.keys == self.keys else other._after(self.keys)
        return ClusterSums(
            other.keys,
            self.by_cluster + other.by_cluster,
            self.by_group + other.by_group,
            self.owners + other.owners,
        )

    def _after(self, earlier: list[Sequence[Any]]) -> "ClusterSums":
        """The same sums, under keys that start with the `earlier` ones."""
        pairs = [united(*both) for both in zip(earlier, self.keys, strict=True)]
        recodings = [recoding for _keys, recoding in pairs]
        recoded = zip(recodings, self.owners.clusters, strict=True)
        return ClusterSums(
            [keys for keys, _recoding in pairs],
            self.by_cluster.recoded(recodings),
            self.by_group.recoded(recodings),
            Owners(np.array([np.where(o < 0, o, new[o.clip(0)]) for new, o in recoded])),
        )

    def in_one_cluster(self, column_map: ColumnMap) -> tuple[int, ...]:
        """The estimates that compare one cluster's rows with others; 0 is the intercept.

        The residuals of such rows add up to zero, so they tell nothing of that cluster's error.
        """
        alone, terms = self.owners.alone, len(column_map.terms)
        estimates = np.append(False, alone[:terms])
        for group, baseline in zip(column_map.groups.values(), alone[terms:], strict=True):
            if baseline:
                estimates[1 + group.start : 1 + group.stop] = True
                estimates[0] |= group.kind == "levels"
        return tuple(np.flatnonzero(estimates).tolist())


def distinct(codes: Integers) -> tuple[Integers, Integers]:
    """The sorted distinct columns of `codes`, and each column's index among them."""
    lowest = codes.min(axis=1, keepdims=True)  # a run of sorted rows spans few codes from there
    shape = (codes.max(axis=1).astype(np.int64) - lowest[:, 0] + 1).tolist()
    if math.prod(shape) > np.iinfo(np.intp).max:  # too many to number, so join two columns first
        pairs, indices = distinct(codes[:2])
        cells, indices = distinct(np.vstack([indices, codes[2:]]))
        return np.vstack([pairs[:, cells[0]], cells[1:]]), indices
    flat = np.ravel_multi_index(tuple(codes - lowest), shape)
    if math.prod(shape) <= COUNTED_CELLS * len(flat):
        seen = np.bincount(flat) > 0
        used, indices = np.flatnonzero(seen), (np.cumsum(seen) - 1)[flat]
    else:
        used, indices = np.unique(flat, return_inverse=True)
    return np.array(np.unravel_index(used, shape)) + lowest, indices


def owners_of(block: Block, codes: Integers, column_map: ColumnMap, binary: Integers) -> Owners:
    """The owners of each term, and then of each group's baseline.

    Of the dense terms, only those listed as `binary` are followed.
    """
    terms, names = len(column_map.terms), list(column_map.groups)
    rows, columns = np.nonzero(to_host(block.x)[:, binary] if len(binary) else np.empty((0, 0)))
    found: list[tuple[Integers, Integers | slice]] = [(binary[columns], rows)]
    for group in block.groups:
        if isinstance(group, Coded) and column_map.groups[group.name].categories:
            slots = column_map.indices([(group.name, key) for key in group.keys])
            slots[slots == BASELINE] = terms + names.index(group.name)
            found.append((slots[group.codes], slice(None)))
    return Owners.of(found, codes, terms + len(names))
