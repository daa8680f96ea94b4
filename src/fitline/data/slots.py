"""A target, weights or clusters that come as arrays beside the features. Rows pair by position."""

import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Floats, Tensor
from fitline.data.devices import framework, namespace, to_host, wide_precision
from fitline.data.tensors import as_vector, check_length
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Column, Levels
from fitline.io.hashing import row_hashes
from fitline.io.names import find_name
from fitline.messages import _
from fitline.spelling import Option

NAMES = ("y", "weights", "cluster_by")  # as `fit` takes them


@dataclass(frozen=True, eq=False)
class Slots:
    """The arrays beside the features. One is None if a column plays its role, or nothing does."""

    y: Tensor | None = None
    weights: Tensor | None = None
    clusters: Levels | None = None
    second_clusters: Levels | None = None

    @classmethod
    def of(cls, y: Any = None, weights: Any = None, clusters: Any = None) -> "Slots":
        ways = [clusters[:, 0], clusters[:, 1]] if is_two_way(clusters) else [clusters]
        return cls(
            None if y is None else as_vector(y, "y"),
            None if weights is None else as_vector(weights, "weights"),
            *(_levels(way) for way in ways if way is not None),
        )

    def check_length(self, count: int) -> None:
        codes = self.clusters and self.clusters.codes
        for role, values in zip(NAMES, (self.y, self.weights, codes), strict=True):
            if values is not None:
                check_length(values, role, count)

    def screened(self) -> tuple[bool, Any]:
        """Whether any weight or cluster is missing or unsound, and the rows of weight zero."""
        unsound = any(way.codes.min() < 0 for way in self._ways)
        if self.weights is None:
            return unsound, None
        xp = namespace(self.weights)
        with wide_precision(self.weights):
            least, most = float(xp.min(self.weights)), float(xp.max(self.weights))
        weightless = to_host(self.weights) == 0 if least == 0 else None
        return unsound or not (least >= 0 and most < np.inf), weightless

    def take(self, rows: slice) -> "Slots":
        return Slots(
            None if self.y is None else self.y[rows],
            None if self.weights is None else self.weights[rows],
            *(way._replace(codes=way.codes[rows]) for way in self._ways),
        )

    def columns(self, design: Design) -> dict[str, Any]:
        """The arrays, by the names that the design has for their roles."""
        pairs = zip((*roles(design), design.second_clusters), vars(self).values(), strict=True)
        return {column.name: values for column, values in pairs if column and values is not None}

    def added(self, design: Design, batch: Batch) -> Batch:
        """The batch, with its own run of each array among its columns."""
        columns = self.take(slice(batch.start, batch.start + batch.size)).columns(design)
        if not columns:
            return batch
        levels = {name: values for name, values in columns.items() if isinstance(values, Levels)}
        numbers = {name: to_host(values) for name, values in columns.items() if name not in levels}
        batch = replace(batch, numbers=batch.numbers | numbers, levels=batch.levels | levels)
        if batch.fingerprints is not None:
            batch.fingerprints = batch.fingerprints ^ row_hashes(batch, columns)
        return batch

    @property
    def _ways(self) -> list[Levels]:
        return [way for way in (self.clusters, self.second_clusters) if way]


def is_two_way(clusters: Any) -> bool:
    return tuple(getattr(clusters, "shape", ()))[1:] == (2,)


def paired_clusters(first: Any, second: Any) -> Floats:
    """Two arrays of labels as one (rows, 2) array of their numbers; NaN where one is missing."""
    one, other = _levels(first).codes, _levels(second).codes
    if one.ndim > 1 or one.shape != other.shape:
        raise wrong_clusters()
    codes = np.column_stack([one, other])
    return np.where(codes < 0, np.nan, codes)


def roles(design: Design) -> tuple[Column | None, ...]:
    """The columns of the target, the weights and the clusters."""
    return design.target, design.weights, design.clusters


def label(wanted: str, taken: Collection[str]) -> str:
    """What to call an array in a summary, so that it is never mistaken for a column."""
    while find_name(wanted, taken):
        wanted = "target" if wanted == "y" else f"({wanted})"
    return wanted


def check_order(arrays: Iterable[tuple[Any, Any]]) -> None:
    """Refuse named pandas objects whose labels differ only in order: two pairings are possible."""
    indexed = [(name, data.index) for name, data in arrays if hasattr(data, "iat")]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        comparable = (len(index), index.nlevels) == (len(first), first.nlevels)
        if not comparable or index.equals(first):
            continue
        if index.isin(first).all() and first.isin(index).all():
            raise FitlineError(
                _(
                    "{first} and {second} have the same index labels in different orders. To pair "
                    "the rows by label, call sort_index() on both; to pair them by position, pass "
                    "{second}.to_numpy()."
                ).format(first=first_name, second=name)
            )


def wrong_clusters() -> FitlineError:
    text = _("{option} takes one or two columns: their names, or arrays of the same length.")
    return FitlineError(text, option=Option("cluster_by"))


def _levels(given: Any) -> Levels:
    """Labels of any type as levels. Whole numbers skip floats, which would merge long ones."""
    try:
        labels = np.asarray(given.cpu() if framework(given) == "torch" else given)
    except ValueError:  # lists of uneven lengths
        raise wrong_clusters() from None
    is_listed_text = labels.dtype.kind == "U" and isinstance(given, list | tuple)  # NaN is 'nan'
    if is_listed_text or (labels.dtype.kind == "f" and (np.abs(labels) >= 2**53).any()):
        labels = np.array(list(given), object)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else np.atleast_1d(labels)
    if pandas := sys.modules.get("pandas"):
        missing = pandas.isna(labels)
    else:
        missing = (labels != labels) | (labels.dtype == object and np.equal(labels, None))  # type: ignore[call-overload]
    known = labels[~missing]
    distinct, found = np.unique(
        known.astype(str) if known.dtype == object else known, return_inverse=True
    )
    codes = np.full(labels.shape, -1, np.int32)
    codes[~missing] = found
    keys = [f"{key:.17g}" if type(key) is float else str(key) for key in distinct.tolist()]
    return Levels(codes, keys, keys)
