"""Whether a table's rows are in the order of time, and their errors follow one another."""

import re

import numpy as np

from fitline.data.dataset import Dataset
from fitline.design.encoding import encode
from fitline.inference.residual_tests import Neighbours, SerialCorrelation
from fitline.inference.scores import LinearFit
from fitline.io.names import name_words

TIME = re.compile(
    r"\b(year|yr|quarter|qtr|month|week|day|date|time|period|trend)$|^t$|(年|月|周)份?$|季度|期数"
)
JUDGED_ROWS = 5_000  # the first so many are enough to see a correlation that matters


def serial_correlation(rows: Dataset, fit: LinearFit) -> SerialCorrelation | None:
    """It reads only the first rows again, and only if a time column runs one way."""
    if not (column := _time_column(rows)):
        return None
    batch, _indices = next(iter(rows.usable()))
    block = encode(rows.design, batch.take(slice(0, min(batch.size, JUDGED_ROWS))))[0]
    correlation = Neighbours.of(fit, block).correlation if len(block) else None
    return SerialCorrelation(column, correlation) if correlation else None


def _time_column(rows: Dataset) -> str | None:
    table = getattr(rows, "table", None)
    if table is None or not rows.is_local:
        return None
    for name, column in table.columns.items():
        is_time = column.kind == "date" or (
            column.kind == "number" and TIME.search(name_words(name))
        )
        if is_time and name != rows.design.target.name and name in table.sample.numbers:
            values = table.sample.numbers[name]
            steps = np.diff(values[~np.isnan(values)])
            if np.count_nonzero(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all()):
                return str(name)
    return None
