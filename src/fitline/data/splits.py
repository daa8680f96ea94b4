"""Which rows are held out for testing."""

import math
from dataclasses import replace

import numpy as np

from fitline.arrays import Mask
from fitline.data.dataset import Dataset
from fitline.design.design import Design
from fitline.errors import FitlineError, listing
from fitline.io.batch import Column
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option


def training_rows(rows: Dataset, settings: Settings) -> Dataset:
    """`rows` without those that the settings hold out."""
    return rows if settings.test_size is None else replace(rows, keep=~held_out(rows, settings))


def held_out(rows: Dataset, settings: Settings) -> Mask:
    """Which of the source's rows are test rows. A plain draw picks as `train_test_split` does."""
    count, size = rows.count(), settings.test_size or 0
    wanted = math.ceil(size * count) if size < 1 else int(size)
    if wanted >= count:
        raise FitlineError(
            _(
                "A test size of {size:g} leaves none of the {count:,} rows to fit. Make it smaller."
            ).format(size=size, count=count)
        )
    if settings.test_latest:
        return _latest(rows, wanted, settings.time)
    held = np.zeros(count, bool)
    held[np.random.RandomState(settings.seed).permutation(count)[:wanted]] = True
    if settings.auto and rows.is_streamed:
        # A row whose twin was fitted is no test, so every repeat follows its first occurrence.
        batches = _with_columns(rows, ()).batches(fingerprints=True)
        prints = np.concatenate([np.asarray(batch.fingerprints) for batch in batches])
        _distinct, first, twin = np.unique(prints, return_index=True, return_inverse=True)
        held = held[first[twin]]
    return held


def require_one_date(design: Design, settings: Settings) -> None:
    """Ask which date tells the latest rows, if several could.

    Only a new fit is asked: a saved model that names none went by the first.
    """
    names = [column.name for column in _dates(design, None)]
    if settings.test_latest and len(_dates(design, settings.time)) != 1:
        text = _("Which date tells the latest rows? Give {time} one of these features: {names}.")
        raise FitlineError(text, time=Option("time"), names=listing(names))


def _dates(design: Design, time: str | None) -> list[Column]:
    dates = [c for c in design.columns if c.kind == "date" and time in (None, c.name)]
    return dates or [column for column in design.lag_columns if column.name == time]


def _latest(rows: Dataset, wanted: int, time: str | None) -> Mask:
    """The latest rows by a date among the features; one day stays on one side."""
    dates = _dates(rows.design, time) or _dates(rows.design, None)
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
