"""How strongly columns go with each other, and with the target."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import levels_of
from fitline.plots.sample import Sample


def correlations(values: Floats) -> Floats:
    """Pearson's r of each pair, over the rows that have both; NaN where a column does not vary."""
    known = np.isfinite(values)
    ones, first = known.astype(float), values[known.argmax(axis=0), np.arange(values.shape[1])]
    with np.errstate(all="ignore"):
        centred = np.where(known, values - first, 0)
        counts, sums = ones.T @ ones, centred.T @ ones
        squares = (centred**2).T @ ones - sums**2 / counts
        r: Floats = (centred.T @ centred - sums * sums.T / counts) / np.sqrt(squares * squares.T)
    return np.where(np.isfinite(r), r.clip(-1, 1), np.nan)


def by_association(sample: Sample, names: Sequence[str]) -> list[str]:
    """The columns, starting with the one that alone explains the most of the target."""
    y = sample.target - sample.target.mean()

    def explained(name: str) -> float:
        if name in sample.batch.numbers:
            return float(correlations(np.column_stack([sample.batch.numbers[name], y]))[0, 1] ** 2)
        codes = levels_of(sample.batch, name).codes
        sums, counts = np.bincount(codes, y), np.bincount(codes)
        by_chance = np.count_nonzero(counts) / len(y)
        return float(np.sum(sums**2 / np.maximum(counts, 1)) / (y @ y or 1) - by_chance)

    order = np.argsort([-explained(name) for name in names], kind="stable")  # NaN comes last
    return [names[index] for index in order]
