"""Finishing the search on all the rows of a source that is larger than the sample."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.auto.encoding import Encoding
from fitline.auto.priors import Priors
from fitline.auto.sample import TrialSample
from fitline.auto.search import idle
from fitline.auto.terms import MAX_CELLS, MAX_LEVELS
from fitline.auto.trial import Trial
from fitline.data.dataset import Dataset
from fitline.data.threads import in_threads
from fitline.design.block import Coded, Key, Scattered
from fitline.design.column_map import ColumnMap
from fitline.design.column_stats import ColumnStats
from fitline.design.encoding import cut, encode
from fitline.io.batch import Batch
from fitline.stats.sufficient import SufficientStats

TUNING_STEPS = 3  # from the sample's variances, which are already close
LITTLE_WEIGHT = 0.2  # of a row about four usual errors from the fit


class RowResiduals(NamedTuple):
    """How far each row lies from a fit that it had no part in."""

    indices: Integers  # in the source
    residuals: Floats  # on the fitted scale
    robust_weights: Floats

    @classmethod
    def of(cls, trial: Trial, sample: TrialSample) -> "RowResiduals":
        return cls(sample.indices, trial.held_out[0], trial.robust_weights)

    @property
    def is_far(self) -> Mask:
        """Which rows lie so far from the fit that they count for little."""
        return self.robust_weights < LITTLE_WEIGHT


def with_all_rows(
    trial: Trial, rows: Dataset, sample: TrialSample, whole: ColumnStats, priors: Priors
) -> tuple[Trial, RowResiduals]:
    """The fit whose levels, penalties and terms all rows chose. `whole` counts their levels."""
    parts = [RowResiduals.of(trial, sample)]
    encoding = trial.encoding.with_levels(_levels_to_add(trial.encoding, whole), whole)
    first = trial.refitted(encoding, trial.stats, steps=0)
    posterior, column_map = first.posterior, encoding.column_map

    def pieces() -> Iterator[tuple[Batch, Integers]]:
        for batch, indices in rows.usable():
            if (others := sample.lacks(rows.design, batch, indices)).any():
                batch, indices = replace(batch.take(others), start=0), indices[others]
                for piece in cut(encoding.design, batch):
                    yield piece, indices[piece.start : piece.start + piece.size]

    def summarise(batch: Batch, indices: Integers) -> tuple[SufficientStats, RowResiduals]:
        block = encode(encoding.design, batch)[0]
        block = replace(block, groups=tuple(_known(column_map, group) for group in block.groups))
        weights = encoding.weights_of(block)
        residuals = block.y - posterior.predict(block, column_map)
        errors = np.sqrt(1 / weights + posterior.rough_uncertainty(block, column_map))
        robust_weights = trial.weights_for(residuals / errors, priors.trusts(indices))
        stats = SufficientStats.of(replace(block, weights=weights * robust_weights))
        return stats, RowResiduals(indices, residuals, robust_weights)

    stats = trial.stats
    for part, own in in_threads(partial(summarise, *piece) for piece in pieces()):
        stats += part
        parts.append(own)
    tuned = first.refitted(encoding, stats, TUNING_STEPS)
    unwanted = idle(tuned)
    stats = stats.select([*encoding.dense_columns_without(unwanted).tolist(), -1])
    final = tuned.refitted(encoding.without(unwanted), stats, steps=1)
    return final, RowResiduals(*map(np.concatenate, zip(*parts, strict=True)))


def _levels_to_add(encoding: Encoding, whole: ColumnStats) -> list[Key]:
    """The levels that the sample lacks, the commonest first, as far as memory allows."""
    column_map, found = encoding.column_map, list[Key]()
    front = column_map.n_solved
    spare = 2 * MAX_LEVELS - (front - column_map.dense)
    for name, group in encoding.categories().items():
        counts = whole.counts[name]
        lacking = sorted(counts.keys() - group.indices, key=lambda key: (-counts[key], key))
        is_eliminated = group.start >= front
        room = 2 * MAX_CELLS // (front + len(found) + 1) if is_eliminated else spare - len(found)
        found += [(f"C({name})", key) for key in lacking[: max(room, 0)]]
    return found


def _known(column_map: ColumnMap, group: Coded | Scattered) -> Coded:
    """The group without levels that have no term, so that the sums cannot grow."""
    assert isinstance(group, Coded)
    seen = column_map.indices([(group.name, key) for key in group.keys]) >= 0
    return replace(group, codes=np.where(seen[group.codes], group.codes, -1))
