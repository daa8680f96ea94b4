"""Whether a table's rows are in the order of time, and their errors follow one another."""

import numpy as np

from fitline.data.dataset import Dataset
from fitline.data.time_finding import PLAIN_SHARE, are_even, time_columns
from fitline.design.encoding import encode
from fitline.inference.residual_tests import Neighbours, SerialCorrelation, standardised
from fitline.inference.scores import LinearFit

JUDGED_ROWS = 5_000  # the first so many are enough to see a correlation that matters
FEWEST_UNITS = 10  # fewer make poor clusters, and may be groups that are each sorted by a duration


def serial_correlation(rows: Dataset, fit: LinearFit) -> SerialCorrelation | None:
    """The correlation of neighbouring errors, if a time column mostly runs one way and it is large.

    Only the first rows are read again.
    """
    if not (found := _time_column(rows)):
        return None
    batch, _indices = next(iter(rows.usable()))
    block = encode(rows.design, batch.take(slice(0, min(batch.size, JUDGED_ROWS))))[0]
    correlation = Neighbours.of(standardised(fit, block)).correlation if len(block) else None
    column, is_panel = found
    return SerialCorrelation(column, correlation, is_panel) if correlation else None


def _time_column(rows: Dataset) -> tuple[str, bool] | None:
    """The name of a column that puts the rows in order of time, and whether its times recur."""
    table = getattr(rows, "table", None)
    if table is None or not rows.is_local:
        return None
    declared = rows.design.timeline and rows.design.timeline.time
    for column in [declared] if declared else time_columns(table, rows.design.target):
        times = table.sample.numbers[column.name]
        times = times[~np.isnan(times)]
        steps = np.diff(times)
        moves, forward = np.count_nonzero(steps), np.count_nonzero(steps > 0)
        restarts = min(forward, moves - forward) if column.kind == "number" else 0
        recur = bool(2 * len(np.unique(times)) <= moves + 1 or restarts + 1 >= FEWEST_UNITS)
        # A table that is sorted by a duration, such as a time of survival, is no time series.
        is_time = declared or recur or column.kind == "date" or are_even(np.abs(steps))
        if moves > 1 and max(forward, moves - forward) >= PLAIN_SHARE * moves and is_time:
            return column.name, recur
    return None
