"""From a typed batch to a numeric block, for fitting and for predicting."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.design.block import JOIN, MISSING, Block, Coded
from fitline.design.design import Design, Term
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Levels
from fitline.messages import _

LeftOut = dict[tuple[str, str], Mask]  # by reason and column
MAX_CELLS = 2**22


class Encoded(NamedTuple):
    x: Floats
    groups: tuple[Coded, ...]
    invalid: list[tuple[Term, Mask]]  # rows where a term has no finite value, though not for a gap


def levels_of(batch: Batch, name: str) -> Levels:
    """A column's levels, numbers such as postcodes included, with gaps as a level of their own."""
    if name in batch.levels:
        codes, keys, labels = batch.levels[name]
    else:
        values = batch.numbers[name]
        distinct, indices = np.unique(values, return_inverse=True)
        keys = labels = [f"{value + 0.0:.15g}" for value in distinct.tolist() if value == value]
        codes = np.where(np.isnan(values), -1, indices).astype(np.int32)
    if len(codes) and codes.min() < 0:
        return Levels(np.where(codes < 0, len(keys), codes), [*keys, MISSING], [*labels, MISSING])
    return Levels(codes, keys, labels)


def gaps(batch: Batch, name: str) -> Mask:
    if name in batch.levels:
        return batch.levels[name].codes < 0
    return np.isnan(batch.numbers[name])


def cut(design: Design, batch: Batch) -> Iterator[Batch]:
    """The batch in runs whose encoding stays small, however many terms a column becomes."""
    size = max(MAX_CELLS // (len(design.dense_names) + 1), 2048)
    if batch.size <= size:
        yield batch
        return
    for start in range(0, batch.size, size):
        run = batch.take(slice(start, start + size))
        yield replace(run, start=batch.start + start)


def encode_features(design: Design, batch: Batch) -> Encoded:
    """The terms of every row. A gap is filled, and marked in an indicator."""
    x = np.empty((batch.size, len(design.dense_names)), order="F")
    groups: dict[str, Coded] = {}
    invalid: list[tuple[Term, Mask]] = []
    columns = batch.numbers | batch.levels

    def evaluated(term: Term, fill: Floats | float) -> Floats:
        values = term.evaluate(columns)
        finite = np.isfinite(values)
        if finite.all():
            return values
        bad = np.asarray(~finite.all(axis=1))
        gap = bad & np.any([gaps(batch, n) for f in term.numeric for n in f.columns], axis=0)
        if gap.any():
            groups[term.missing_group] = Coded(
                term.missing_group, [MISSING], gap.astype(np.int32) - 1
            )
        if (bad & ~gap).any():
            invalid.append((term, bad & ~gap))
        return np.where(bad[:, None], fill, values)

    with np.errstate(all="ignore"):
        for term, index in design.dense_terms:
            x[:, index] = evaluated(term, np.array(design.fills[index]) if design.fills else 0.0)
        for term in design.terms:
            if term.categories:
                codes, keys, _labels = _joined([levels_of(batch, n) for n in term.categories])
                values = evaluated(term, 0.0).T if term.numeric else [None]
                for name, column in zip(term.groups, values, strict=True):
                    groups[name] = Coded(name, keys, codes, column)
    return Encoded(x, tuple(groups.values()), invalid)


def encode(design: Design, batch: Batch, keep: Mask | None = None) -> tuple[Block, Batch, LeftOut]:
    """The usable rows as a block and as a batch, and why the others were left out."""
    left_out = _left_out(design, batch, keep)
    where: range | np.ndarray = range(batch.start, batch.start + batch.size)
    if left_out:
        used = np.flatnonzero(~np.any(list(left_out.values()), axis=0))
        where, batch = batch.start + used, batch.take(used)
    x, groups, invalid = encode_features(design, batch)
    for term, rows in invalid:
        _refuse(term, batch, rows, where)
    with np.errstate(all="ignore"):
        y = design.target_term.evaluate(batch.numbers)[:, 0]
    if not np.isfinite(y).all():
        _refuse(design.target_term, batch, ~np.isfinite(y), where)
    weights = batch.numbers[design.weights.name] if design.weights else None
    clusters = levels_of(batch, design.clusters.name) if design.clusters else None
    return Block(x, y, weights, where, groups, clusters), batch, left_out


def with_fills(design: Design, sample: Batch) -> Design:
    """The design with first guesses for gaps. They lie among the values, so no digit is lost."""
    fills = np.zeros(len(design.dense_names))
    head = sample.take(slice(0, 2000))
    numbers = head.numbers | head.levels
    with np.errstate(all="ignore"):
        for term, index in design.dense_terms:
            values = term.evaluate(numbers)
            if not np.isfinite(values).all(axis=1).any():
                values = term.evaluate(sample.numbers | sample.levels)
            known = np.flatnonzero(np.isfinite(values).all(axis=1))
            if known.size:
                fills[index] = values[known[0]]
    return design.filled(fills)


def _joined(parts: list[Levels]) -> Levels:
    """The combinations of several categories' levels that occur."""
    joined = parts[0]
    for part in parts[1:]:
        width = len(part.keys)
        pairs, codes = np.unique(joined.codes * np.int64(width) + part.codes, return_inverse=True)
        keys = [joined.keys[p // width] + JOIN + part.keys[p % width] for p in pairs.tolist()]
        joined = Levels(codes.astype(np.int32), keys, keys)
    return joined


def _left_out(design: Design, batch: Batch, keep: Mask | None) -> LeftOut:
    causes = [("no_target", design.target.name, gaps(batch, design.target.name))]
    if batch.excluded is not None:
        causes.insert(0, ("where", "", batch.excluded))
    if design.weights:
        name, weights = design.weights.name, batch.numbers[design.weights.name]
        if (bad := np.flatnonzero((weights < 0) | np.isinf(weights))).size:
            raise FitlineError(
                _(
                    "The weight {column!r} is {value:g} in data row {row:,}, but a weight must be "
                    "finite and not negative. Correct it, or set it to 0 to leave the row out."
                ).format(column=name, value=weights[bad[0]], row=batch.start + bad[0] + 1)
            )
        causes += [("no_weight", name, np.isnan(weights)), ("zero_weight", name, weights == 0)]
    if design.clusters:
        causes.append(("no_cluster", design.clusters.name, gaps(batch, design.clusters.name)))
    if design.drop_missing:
        causes += [("missing_feature", c.name, gaps(batch, c.name)) for c in design.columns]
    if keep is not None:
        causes.append(("held_out", "", ~keep))
    left_out, taken = {}, np.zeros(batch.size, bool)
    for reason, column, rows in causes:
        if (fresh := rows & ~taken).any():
            left_out[reason, column] = fresh
            taken |= fresh
    return left_out


def _refuse(term: Term, batch: Batch, rows: Mask, where: range | np.ndarray) -> NoReturn:
    first = int(rows.argmax())
    numbers = (name for f in term.numeric for name in f.columns if name in batch.numbers)
    values = {name: batch.numbers[name][first] for name in numbers}
    for name, value in values.items():
        if np.isinf(value):
            raise FitlineError(
                _(
                    "Column {column!r} is infinite in data row {row:,}, often the result of "
                    "dividing by zero. Correct or remove that row, or leave the column out."
                ).format(column=name, row=where[first] + 1)
            )
    raise FitlineError(
        _(
            "{term} has no finite value in data row {row:,}, where {values}. A log needs values "
            "above zero, and a square root none below. Correct that row, or use the column as it "
            "is."
        ).format(
            term=term.names[-1],
            row=where[first] + 1,
            values=", ".join(f"{name} = {value:g}" for name, value in values.items()),
        )
    )
