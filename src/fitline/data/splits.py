"""Which rows are held out for testing."""

import math
from dataclasses import replace

import numpy as np

from fitline.arrays import Mask
from fitline.data.dataset import Dataset, TableDataset
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.settings import Settings


def training_rows(rows: Dataset, settings: Settings) -> Dataset:
    """`rows` without those that the settings hold out."""
    return rows if settings.test_size is None else replace(rows, keep=~held_out(rows, settings))


def held_out(rows: Dataset, settings: Settings) -> Mask:
    """By place in the source. A plain draw picks the rows that `train_test_split` would."""
    count, size = rows.count(), settings.test_size or 0
    wanted = math.ceil(size * count) if size < 1 else int(size)
    if wanted >= count:
        raise FitlineError(
            _(
                "A test size of {size:g} leaves none of the {count:,} rows to fit. Make it smaller."
            ).format(size=size, count=count)
        )
    if settings.test_latest:
        return _latest(rows, wanted)
    held = np.zeros(count, bool)
    held[np.random.RandomState(settings.seed).permutation(count)[:wanted]] = True
    if settings.auto and isinstance(rows, TableDataset):
        # A row whose twin was fitted is no test, so every repeat follows its first occurrence.
        batches = rows.table.batches([rows.design.target.name], fingerprints=True)
        prints = np.concatenate([np.asarray(batch.fingerprints) for batch in batches])
        _distinct, first, twin = np.unique(prints, return_index=True, return_inverse=True)
        held = held[first[twin]]
    return held


def _latest(rows: Dataset, wanted: int) -> Mask:
    """The latest rows by the first date among the features; one day stays on one side."""
    dates = [column.name for column in rows.design.columns if column.kind == "date"]
    if not dates or not isinstance(rows, TableDataset):
        raise FitlineError(
            _(
                "To hold out the latest rows, the features need a date, in data read on this "
                "machine."
            )
        )
    days = np.concatenate([batch.numbers[dates[0]] for batch in rows.table.batches(dates[:1])])
    days = np.nan_to_num(days, nan=-np.inf)
    held: Mask = days > np.sort(days)[-wanted - 1]
    return held if held.any() else days == days.max()
