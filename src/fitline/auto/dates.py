"""Which column dates the rows themselves."""

from collections.abc import Iterable, Mapping

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Column


def latest_date(columns: Iterable[Column], values: Mapping[str, Floats | float]) -> str | None:
    """Return the date column whose `values` are the latest on average.

    Any other dates are of what came before the row's own event, such as a birth or a signing.
    """
    dates = (column.name for column in columns if column.kind == "date")
    known = [name for name in dates if not np.isnan(values.get(name, np.nan)).all()]
    return max(known, key=lambda name: np.nanmean(values[name]), default=None)
