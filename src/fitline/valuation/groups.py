"""Sales in groups, by a column's levels or by bands of its values."""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.auto.codes import roughness
from fitline.design.block import levels_of
from fitline.errors import FitlineError
from fitline.formatting import figure
from fitline.io.batch import Batch, Column, date_text
from fitline.messages import _
from fitline.vocabulary import is_code_name

BANDS = 5  # fifths, as is usual in a ratio study
MAX_VALUES = 12  # a quantity with more values is cut into bands
MAX_GROUPS = 5_000  # more are identifiers, and make no table
SALES_PER_CODE = 5  # on average, to see whether prices jump between values
ROUGH = 0.4  # less than a model asks of a code: groups of an amount do little harm


def grouped(
    column: Column, sales: Batch, prices: Floats, code: bool = False
) -> Iterator[tuple[str, Integers]]:
    """Each group's name and rows, in order. `code` says that a number is known to be one."""
    values = sales.numbers.get(column.name)
    codes: Integers
    if values is None or (column.kind != "date" and (code or _has_levels(column, values, prices))):
        codes, _keys, labels = levels_of(sales, column.name)
    else:
        codes, labels = _bands(column, values)
    order = list(range(len(labels)))
    if values is None:
        order.sort(key=lambda code: (not labels[code], labels[code]))
    sizes = np.bincount(codes, minlength=len(labels))
    if np.count_nonzero(sizes) > MAX_GROUPS:
        raise FitlineError(
            _("{name!r} has more than {most:,} groups. Choose a column with fewer."),
            name=column.name,
            most=MAX_GROUPS,
        )
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes))
    return ((labels[code] or _("unknown"), rows[code]) for code in order if sizes[code])


def _has_levels(column: Column, values: Floats, prices: Floats) -> bool:
    """Whether a number has few values or is a code: by its name, or as prices jump between them."""
    known = np.isfinite(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    if len(distinct) <= MAX_VALUES or is_code_name(column.name):
        return True
    if (distinct % 1).any() or len(codes) < SALES_PER_CODE * len(distinct):
        return False
    return (roughness(codes, np.log(prices[known]), SALES_PER_CODE) or 0) > ROUGH


def _number(value: float) -> str:
    """Return a number as text, with no comma in what may be a year."""
    return figure(value) if abs(value) >= 10_000 else figure(value).replace(",", "")


def _bands(column: Column, values: Floats) -> tuple[Integers, list[str]]:
    """Bands with about as many sales each, named by their least and greatest value."""
    known = np.isfinite(values)
    edges = np.quantile(values[known] if known.any() else [0], np.arange(1, BANDS) / BANDS)
    codes = np.where(known, np.searchsorted(edges, values), BANDS)
    text = date_text if column.kind == "date" else _number
    labels = [""] * (BANDS + 1)
    for code in np.unique(codes[known]):
        own = values[codes == code]
        labels[code] = _("{low} to {high}").format(low=text(own.min()), high=text(own.max()))
    return codes, labels
