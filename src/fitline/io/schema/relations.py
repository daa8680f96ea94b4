"""The search for exact arithmetic among columns, on the raw and on the log scale.

A relation is exact if it holds to within the rounding of the numbers as they were written. That
tells a column that was worked out from others from one that is merely close to them.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats

FEWEST_ROWS = 6  # fewer could lie on a line by chance
FEWEST_FOR_CHOICE = 20  # rows, where several columns or a few values make chance more likely
MOSTLY_KNOWN = 0.8  # of a column's rows; one with more gaps would leave too few rows for the rest
VALUES_PER_TYPO = 20  # one row is excused, as typed in by hand, for so many distinct values
SINGLE_PRECISION = 3e-7  # statistics packages store seven digits
SLACK = 0.02  # of the spread; a coarser rounding would excuse an honest predictor's errors
# For products, these limit the range that holds half of the rows' log errors.
PRODUCT_SLACK = 0.02
PRODUCT_SHARE = 0.06  # of the factors' own such range
ROUNDED_PRODUCT_SHARE = 0.25  # the same, once a factor's rounding is allowed for
MAX_FACTORS = 400  # columns, of which every pair is tried

Scale = Callable[[Floats], Floats]


class Relation(NamedTuple):
    """A column as a weighted sum of others, perhaps with a constant."""

    weights: dict[str, float]
    has_constant: bool

    @property
    def is_plain(self) -> bool:
        """Whether each column is just added or subtracted."""
        sizes = np.abs([*self.weights.values()])
        return np.allclose(sizes, 1, rtol=SLACK) and not self.has_constant


@np.errstate(all="ignore")
def exact_relation(
    result: Floats,
    columns: Mapping[str, Floats],
    slack: float = SLACK,
    scales: tuple[Scale, Scale] = (np.positive, np.positive),
) -> Relation | None:
    """Return the fewest `columns` of which `result` is a weighted sum, if there are such.

    The errors must be within rounding, and within `slack` of the result's standard deviation.
    `scales` apply to the result and to the columns: with two logs, the sum is a product of powers.
    Rows with a gap are passed over. The time grows with the rows, so pass a sample of many.
    """
    values = np.array([scales[0](result), *map(scales[1], columns.values())])
    known = np.isfinite(values)
    usable = known[1:, known[0]].sum(axis=1) >= MOSTLY_KNOWN * known[0].sum()
    if len(columns) > 1 and not usable.all():
        rest = {name: x for (name, x), keep in zip(columns.items(), usable, strict=True) if keep}
        return exact_relation(result, rest, slack, scales)
    rows = np.flatnonzero(known.all(axis=0))
    variety = len(np.unique(result[rows]))
    fewest = FEWEST_ROWS if len(columns) == 1 and variety >= FEWEST_ROWS else FEWEST_FOR_CHOICE
    if not columns or len(rows) < max(fewest, 2 * len(columns)):
        return None
    errors = _fitted(values[:, rows])[1]
    rows = rows[np.argsort(errors)[: len(rows) - variety // VALUES_PER_TYPO]]
    y, x = values[0, rows], values[1:, rows]
    weights, errors = _fitted(values[:, rows])
    limit = slack * y.std()
    if not errors.std() + errors.mean() < limit:
        return None
    moved = np.array([_rounding(column[rows], scales[1]) for column in columns.values()])
    if np.mean(errors <= _rounding(result[rows], scales[0]) + np.abs(weights) @ moved) < 0.95:
        return None
    # The least of the columns goes for as long as the relation holds without it.
    least = list(columns)[np.argmin(np.abs(weights) * x.std(axis=1))]
    others = {name: column for name, column in columns.items() if name != least}
    return exact_relation(result, others, slack, scales) or Relation(
        dict(zip(columns, weights.tolist(), strict=True)),
        bool(abs(np.mean(y - weights @ x)) > limit),
    )


def _fitted(values: Floats) -> tuple[Floats, Floats]:
    """Fit the first row of `values` by least squares on the others. Return slopes and errors."""
    centred = values - values.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(centred, axis=1)
    unit = np.nan_to_num(centred / sizes[:, None])
    y, x = unit[0], unit[1:]
    # The small ridge lets columns repeat one another.
    shares = np.linalg.solve(x @ x.T + 1e-12 * np.eye(len(x)), x @ y)
    return np.nan_to_num(shares * sizes[0] / sizes[1:]), np.abs(y - shares @ x) * sizes[0]


def _rounding(values: Floats, scale: Scale) -> Floats:
    """Return how far each value moves on this scale if its last digit is off by one."""
    step = last_digit(values) + 2 * SINGLE_PRECISION * np.abs(values)
    return np.abs(scale(values + step) - scale(values))


def last_digit(values: Floats) -> float:
    """Return the place value of the last digit that the values were written to, or else 0."""
    steps = 10.0 ** np.arange(6, -9, -1)
    scaled = np.abs(values[np.abs(values) > 0]) / steps[:, None]
    whole = (np.abs(scaled - np.round(scaled)) < 1e-6) & (scaled > 0.5)
    return float(steps[whole.sum(axis=1) > 0.9 * whole.shape[1]].max(initial=0))


def exact_products(
    result: Floats, columns: Mapping[str, Floats]
) -> Iterator[tuple[str, str, int, float]]:
    """Yield each two columns and a power, 1 or -1, such that result = c × first × second^power.

    The last item is c. Half of the rows are enough, since a listing may work out its unit price
    from another area in the rest.
    """
    names = [name for name, x in columns.items() if not (x < 0).any()][:MAX_FACTORS]
    if len(names) < 2 or len(np.unique(result[result > 0])) < FEWEST_ROWS:
        return
    rows = slice(None, None, len(result) // (200 if len(names) < 50 else 40) + 1)
    logs = np.log([columns[name][rows] for name in names])
    own = half_range(logs)
    for first, name in enumerate(names):
        least = np.minimum(own, own[first])
        for power in (1, -1):
            errors = np.log(result[rows]) - logs[first] - power * logs
            left = half_range(errors)
            for second in np.flatnonzero(left < ROUNDED_PRODUCT_SHARE * least):
                step = last_digit(columns[name])  # as of 1.3万/m²; whole numbers may be counts
                rounding = 0.6 * step * (step < 1) / np.nanmedian(columns[name])
                limit = max(min(PRODUCT_SLACK, PRODUCT_SHARE * least[second]), rounding)
                if second != first and left[second] < limit:
                    yield name, names[second], power, np.exp(np.nanmedian(errors[second]))


def half_range(logs: Floats) -> Floats:
    """Return the width of the narrowest range with half of each row's finite values, and five."""
    ordered = np.sort(np.where(np.isfinite(logs), logs, np.nan), axis=-1)
    counts = np.isfinite(ordered).sum(axis=-1, keepdims=True)
    last = ordered.shape[-1] - 1
    ends = np.arange(last // 2 + 1) + np.maximum(counts // 2, 4)
    widths = np.take_along_axis(ordered, ends.clip(max=last), -1) - ordered[..., : last // 2 + 1]
    fits = (ends < counts) & (counts >= FEWEST_ROWS)
    width: Floats = np.where(fits, widths, np.inf).min(axis=-1)
    return width
