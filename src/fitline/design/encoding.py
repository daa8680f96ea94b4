"""From a typed batch to a numeric block, for fitting and for predicting."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.design.block import JOIN, MISSING, Block, Coded, is_missing, levels_of
from fitline.design.design import Design, Term, missing_group, time_columns
from fitline.design.imputation import Completion
from fitline.errors import FitlineError
from fitline.io.batch import Batch, Levels
from fitline.messages import _

LeftOut = dict[tuple[str, str], Mask]  # by reason and column
MAX_CELLS = 2**22  # of a run's dense terms: 32 MB
MIN_RUN_ROWS = 2048  # shorter runs spend their time in Python


class Encoded(NamedTuple):
    x: Floats
    groups: tuple[Coded, ...]
    invalid: list[tuple[Term, Mask]]  # rows where a term has no finite value, though not for a gap


def cut(design: Design, batch: Batch) -> Iterator[Batch]:
    """The batch in runs whose encoding stays small, however many terms a column becomes."""
    size = max(MAX_CELLS // (len(design.dense_names) + 1), MIN_RUN_ROWS)
    if batch.size <= size:
        yield batch
        return
    for start in range(0, batch.size, size):
        run = batch.take(slice(start, start + size))
        yield replace(run, start=batch.start + start)


def encode_features(design: Design, batch: Batch) -> Encoded:
    """The terms of every row, with its gaps filled."""
    return _encoded(design, batch, design.imputer.complete(batch) if design.imputer else None)


def _encoded(design: Design, batch: Batch, completion: Completion | None) -> Encoded:
    """A gap that no imputer fills gets `design.fills`, and an indicator."""
    x = np.empty((batch.size, len(design.dense_names)), order="F")
    groups: dict[str, Coded] = {}
    invalid: list[tuple[Term, Mask]] = []
    completed = completion.batch if completion else batch
    if completion:
        for name in (number.name for number in completion.imputer.numbers):
            if name in completion.indicated and name in design.measured:
                rows = completion.rows[completion.indicated[name]]
                groups |= _indicator(missing_group([name]), rows, batch.size)
    filled = design.preparation.prepared(completed) if design.preparation else completed
    columns = filled.numbers | filled.levels

    def evaluated(term: Term, fill: tuple[float, ...] | float) -> Floats:
        # A function of time knows what to make of a row without a date.
        dates = {n: batch.numbers[n] for n in time_columns([term])} if completion else None
        values = term.evaluate(columns | dates if dates else columns)
        if completion and completion.unplaced.any():
            values = _over_the_map(term, values, filled, completion)
        finite = np.isfinite(values)
        if finite.all():
            return values
        bad = np.asarray(~finite.all(axis=1))
        missing = bad & np.any([is_missing(filled, name) for name in term.numeric_columns], axis=0)
        groups.update(_indicator(term.missing_group, np.flatnonzero(missing), batch.size))
        if (bad & ~missing).any():
            invalid.append((term, bad & ~missing))
        return np.where(bad[:, None], fill, values)

    with np.errstate(all="ignore"):
        for term, index in design.dense_terms:
            x[:, index] = evaluated(term, design.fills[index] or 0.0)
        for term in design.terms:
            if term.categories:
                codes, keys, _labels = joined_levels(completed, term.categories)
                levels = Coded("", keys, codes)
                if completion:  # only a category that stands alone is mixed
                    levels = completion.mixed(JOIN.join(term.categories), levels)
                values = evaluated(term, 0.0).T if term.numeric else [None]
                for name, column in zip(term.groups, values, strict=True):
                    groups[name] = replace(levels, name=name, values=column)
    if design.preparation and (sizes := design.preparation.multipliers(batch)) is not None:
        x *= sizes[:, None]
        for name, group in groups.items():
            groups[name] = replace(
                group, values=sizes * (1 if group.values is None else group.values)
            )
    return Encoded(x, tuple(groups.values()), invalid)


def _over_the_map(term: Term, values: Floats, batch: Batch, completion: Completion) -> Floats:
    """Where a row could be anywhere, a term's average. The middle of a map is seldom typical."""
    imputer = completion.imputer
    if set(imputer.location).isdisjoint(term.columns) or term.names == list(term.columns):
        return values
    rows = completion.rows[completion.unplaced]
    part = batch.select(term.columns).take(rows)
    points = completion.scattered(imputer.coordinates, completion.unplaced)
    places = (dict(zip(imputer.location, point, strict=True)) for point in points)
    values = values.copy()
    values[rows] = sum(term.evaluate(part.numbers | part.levels | p) for p in places) / len(points)
    return values


def _indicator(name: str, rows: Integers, size: int) -> dict[str, Coded]:
    if not len(rows):
        return {}
    codes = np.full(size, -1, np.int32)
    codes[rows] = 0
    return {name: Coded(name, [MISSING], codes)}


def encode(design: Design, batch: Batch, keep: Mask | None = None) -> tuple[Block, Batch, LeftOut]:
    """The usable rows as a block and as a batch, and why the others were left out."""
    left_out = _left_out(design, batch, keep)
    where: range | np.ndarray = range(batch.start, batch.start + batch.size)
    if left_out:
        used = np.flatnonzero(~np.any(list(left_out.values()), axis=0))
        where, batch = batch.start + used, batch.take(used)
    completion = design.imputer.complete(batch) if design.imputer and design.terms else None
    x, groups, invalid = _encoded(design, batch, completion)
    for term, rows in invalid:
        _refuse(term, batch, rows, where)
    y = _finite(design.target_term, batch, where)
    offset = _finite(design.offset, batch, where) if design.offset else None
    y = y if offset is None else y - offset
    weights = batch.numbers[design.weights.name] if design.weights else None
    if completion:  # a row with a guess in it is a less precise observation
        weights = np.ones(batch.size) if weights is None else weights.astype(np.float64)
        weights[completion.rows] *= completion.weights
    # A pass without terms is after the rows themselves.
    block = Block(
        x, y, weights, where, groups, source=None if design.terms else batch, offset=offset
    )
    if design.absorbed:  # naming every cluster of every batch would take longer than the fit
        raw = batch.select([*design.absorbed_columns, *(c.name for c in design.cluster_columns)])
        return replace(block, absorbed=raw), batch, left_out
    ways = (levels_of(batch, column.name) for column in design.cluster_columns)
    block = replace(block, clusters=next(ways, None), second_clusters=next(ways, None))
    return block, batch, left_out


def values_of(term: Term, batch: Batch) -> Floats:
    """The one column of a target or an offset."""
    with np.errstate(all="ignore"):
        return term.evaluate(batch.numbers | batch.levels)[:, 0]


def _finite(term: Term, batch: Batch, where: range | np.ndarray) -> Floats:
    if not (finite := np.isfinite(values := values_of(term, batch))).all():
        _refuse(term, batch, ~finite, where)
    return values


def joined_levels(batch: Batch, names: tuple[str, ...]) -> Levels:
    """The combinations of several categories' levels that occur."""
    joined, *others = (levels_of(batch, name) for name in names)
    for part in others:
        width = len(part.keys)
        pairs, codes = np.unique(joined.codes * np.int64(width) + part.codes, return_inverse=True)
        keys = [joined.keys[p // width] + JOIN + part.keys[p % width] for p in pairs.tolist()]
        joined = Levels(codes.astype(np.int32), keys, keys)
    return joined


def _left_out(design: Design, batch: Batch, keep: Mask | None) -> LeftOut:
    causes = [("no_target", design.target.name, is_missing(batch, design.target.name))]
    if batch.excluded is not None:
        causes.insert(0, ("where", "", batch.excluded))
    if design.weights:
        name, weights = design.weights.name, batch.numbers[design.weights.name]
        if (bad := np.flatnonzero((weights < 0) | np.isinf(weights))).size:
            raise FitlineError(
                _(
                    "The weight {column!r} is {value:g} in data row {row}, but a weight must be "
                    "finite and not negative. Correct it, or set it to 0 to leave the row out."
                ).format(column=name, value=weights[bad[0]], row=batch.start + bad[0] + 1)
            )
        causes += [("no_weight", name, np.isnan(weights)), ("zero_weight", name, weights == 0)]
    causes += [("no_cluster", c.name, is_missing(batch, c.name)) for c in design.cluster_columns]
    needed = [c.name for c in design.columns] if design.drop_missing else design.absorbed_columns
    needed = [*needed, *design.offset.columns] if design.offset else needed
    causes += [("missing_feature", name, is_missing(batch, name)) for name in needed]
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
    values = {n: batch.numbers[n][first] for n in term.numeric_columns if n in batch.numbers}
    for name, value in values.items():
        if np.isinf(value):
            raise FitlineError(
                _(
                    "Column {column!r} is infinite in data row {row}, often the result of "
                    "dividing by zero. Correct or remove that row, or leave the column out."
                ).format(column=name, row=where[first] + 1)
            )
    raise FitlineError(
        _(
            "{term} has no finite value in data row {row}, where {values}. A log needs values "
            "above zero, a square root none below, and cut() values within its breaks. Correct "
            "that row, or use the column as it is."
        ).format(
            term=term.names[-1],
            row=where[first] + 1,
            values=", ".join(f"{name} = {value:g}" for name, value in values.items()),
        )
    )
