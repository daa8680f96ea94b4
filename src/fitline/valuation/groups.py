"""Sales in groups, by a column's levels or by bands of its values."""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.design.encoding import levels_of
from fitline.errors import FitlineError
from fitline.formatting import figure
from fitline.io.batch import Batch, Column, date_text
from fitline.messages import _

BANDS = 5
MAX_VALUES = 12  # a number with more values is cut into bands
MAX_GROUPS = 5_000


def grouped(column: Column, sales: Batch) -> Iterator[tuple[str, Integers]]:
    """Each group's name and rows, in order."""
    values = sales.numbers.get(column.name)
    if values is not None and (column.kind == "date" or len(np.unique(values)) > MAX_VALUES):
        codes, labels = _bands(column, values)
    else:
        codes, _keys, labels = levels_of(sales, column.name)
    order = list(range(len(labels)))
    if values is None:
        order.sort(key=lambda code: (not labels[code], labels[code]))
    sizes = np.bincount(codes, minlength=len(labels))
    if np.count_nonzero(sizes) > MAX_GROUPS:
        raise FitlineError(
            _("{name!r} has more than {most:,} groups. Choose a column with fewer.").format(
                name=column.name, most=MAX_GROUPS
            )
        )
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes))
    return ((labels[code] or _("unknown"), rows[code]) for code in order if sizes[code])


def _bands(column: Column, values: Floats) -> tuple[Integers, list[str]]:
    """Bands with about as many sales each, named by their least and greatest value; then gaps."""
    known = np.isfinite(values)
    edges = np.quantile(values[known] if known.any() else [0], np.arange(1, BANDS) / BANDS)
    codes = np.where(known, np.searchsorted(edges, values), BANDS)
    text = date_text if column.kind == "date" else figure
    labels = [""] * (BANDS + 1)
    for code in np.unique(codes[known]):
        own = values[codes == code]
        labels[code] = _("{low} to {high}").format(low=text(own.min()), high=text(own.max()))
    return codes, labels
