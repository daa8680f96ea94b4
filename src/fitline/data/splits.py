"""Which rows are held out for testing."""

import math
from dataclasses import replace

import numpy as np

from fitline.arrays import Mask
from fitline.data.dataset import Dataset
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _
from fitline.settings import Settings


def training_rows(rows: Dataset, settings: Settings) -> Dataset:
    """`rows` without those that the settings hold out."""
    return rows if settings.test_size is None else replace(rows, keep=~held_out(rows, settings))


def held_out(rows: Dataset, settings: Settings) -> Mask:
    """By index in the source. A plain draw picks the rows that `train_test_split` would."""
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
    if settings.auto and rows.is_streamed:
        # A row whose twin was fitted is no test, so every repeat follows its first occurrence.
        batches = _with_columns(rows, ()).batches(fingerprints=True)
        prints = np.concatenate([np.asarray(batch.fingerprints) for batch in batches])
        _distinct, first, twin = np.unique(prints, return_index=True, return_inverse=True)
        held = held[first[twin]]
    return held


def _latest(rows: Dataset, wanted: int) -> Mask:
    """The latest rows by the first date among the features; one day stays on one side."""
    dates = [column for column in rows.design.columns if column.kind == "date"]
    if not dates or not rows.is_local:
        raise FitlineError(
            _(
                "To hold out the latest rows, the features need a date, in data read on this "
                "machine."
            )
        )
    batches = _with_columns(rows, (dates[0],)).batches()
    days = np.concatenate([batch.numbers[dates[0].name] for batch in batches])
    days = np.nan_to_num(days, nan=-np.inf)
    held: Mask = days > np.sort(days)[-wanted - 1]
    return held if held.any() else days == days.max()


def _with_columns(rows: Dataset, columns: tuple[Column, ...]) -> Dataset:
    """The rows with no other features, which are then quicker to read."""
    return replace(rows, design=replace(rows.design, columns=columns, terms=()))
