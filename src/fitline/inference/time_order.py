"""Whether a table's rows are in the order of time, and their errors follow one another."""

import re

import numpy as np

from fitline.data.dataset import Dataset
from fitline.design.encoding import encode
from fitline.inference.residual_tests import Neighbours, SerialCorrelation, standardised
from fitline.inference.scores import LinearFit
from fitline.io.names import name_words

TIME = re.compile(
    r"\b(year|yr|quarter|qtr|month|week|day|date|time|period|trend)$|^t$|(年|月|周)份?$|季度|期数"
)
JUDGED_ROWS = 5_000  # the first so many are enough to see a correlation that matters
ONE_WAY = 0.75  # of the steps in time; a panel steps back at each new unit, and a shuffle at half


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
    for name, column in table.columns.items():
        is_time = column.kind == "date" or (
            column.kind == "number" and TIME.search(name_words(name))
        )
        if is_time and name != rows.design.target.name and name in table.sample.numbers:
            times = table.sample.numbers[name]
            times = times[~np.isnan(times)]
            steps = np.diff(times)
            moves, forward = np.count_nonzero(steps), np.count_nonzero(steps > 0)
            if moves > 1 and max(forward, moves - forward) >= ONE_WAY * moves:
                return str(name), bool(2 * len(np.unique(times)) <= moves + 1)
    return None
