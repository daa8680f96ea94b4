"""Rows held in memory, for the methods and shapes that a summary does not serve."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Integers, Sparse
from fitline.data.dataset import Dataset
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap, settle
from fitline.design.column_stats import ColumnStats, Extent
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.problem import FirstPass, Problem
from fitline.solvers.datafit import dense
from fitline.solvers.dense_rows import host_weights
from fitline.stats.sufficient import SufficientStats

MAX_CELLS = 250_000_000  # 2 GB of dense values read from a file


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Rows as the model's terms: dense, or CSR if any term is a level or came sparse."""

    x: Floats | Sparse
    y: Floats
    weights: Floats
    indices: Integers

    @classmethod
    def of(cls, blocks: list[Block], column_map: ColumnMap) -> "DesignMatrix":
        x = _joined([to_host(block.x) for block in blocks])
        if column_map.groups:
            from scipy.sparse import csr_array, hstack, vstack

            x = hstack([csr_array(x), vstack(list(map(column_map.sparse, blocks)))], format="csr")
        weights = list(map(host_weights, blocks))
        y, indices = [to_host(block.y) for block in blocks], [block.indices for block in blocks]
        return cls(x, _joined(y), _joined(weights), np.concatenate(indices))


def _joined(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def check_collectable(rows: Dataset, count: float) -> None:
    rows.local(_("A fit by mini-batches, or with a penalty on this many terms,"))
    if rows.is_streamed and count * (len(rows.design.terms) + 2) > MAX_CELLS:
        raise FitlineError(
            _(
                "This fit needs {count:,.0f} rows in memory, which is too many for these terms. "
                "Use fewer features, or fewer or smaller mini-batches."
            ).format(count=count)
        )


def collect(problem: Problem, *, all_levels: bool) -> tuple[FirstPass, DesignMatrix]:
    """A first pass that keeps the rows, and summarises nothing but the target."""
    rows = problem.rows
    check_collectable(rows, rows.count())
    rows = rows.checked()
    blocks, survey = rows.run(lambda block: [block], True)
    account = problem.account(survey)
    assert blocks and survey
    if not rows.design.imputer and any(block.has_gaps for block in blocks):
        blocks.clear()
        return collect(problem.imputing(), all_levels=all_levels)
    keys = {
        (group.name, group.keys[index]): None
        for block in blocks
        for group in block.groups
        for index in np.flatnonzero(group.used()).tolist()
    }
    column_map = settle(rows.design, list(keys), survey.column_stats or ColumnStats(), all_levels)
    design, held = rows.design, DesignMatrix.of(blocks, column_map)
    target = SufficientStats.of(
        Block(np.empty((len(held.y), 0)), held.y, held.weights, held.indices)
    )
    column_stats = survey.column_stats or _column_stats(design, held)
    problem = replace(problem, rows=rows)
    return FirstPass(problem, column_map, column_stats, account, target), held


def _column_stats(design: Design, held: DesignMatrix) -> ColumnStats:
    count, y = len(held.y), held.y
    low, high = (np.ravel(dense(end)) for end in (held.x.min(axis=0), held.x.max(axis=0)))
    means = held.weights @ held.x / held.weights.sum()
    columns = zip(design.dense_names, low.tolist(), high.tolist(), means.tolist(), strict=True)
    extents = {name: Extent(count, *values) for name, *values in columns}
    extents[design.target.name] = Extent(count, float(y.min()), float(y.max()), float(y.mean()))
    return ColumnStats(extents)
