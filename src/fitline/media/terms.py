"""A media model for someone who knows their channels, and would rather not write a formula."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.data.connecting import is_dask
from fitline.data.tensors import is_table
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.io.names import name_words
from fitline.io.schema.selection import LeftOutColumn, choose_features
from fitline.io.table import Table, open_table
from fitline.messages import _
from fitline.methods.options import clash, settings_from
from fitline.model.model import Model
from fitline.spelling import Option

SEASON_YEARS = 1.5  # with less, a season cannot be told from what else happened that year
MAX_PAIRED = 5
# Names of columns that count periods, and how many of those make a year.
PERIODS = {
    r"week( no| num\w*| id)?|周次?": 52.18,
    r"month( no| num\w*| id)?|月份?": 12,
    "day|天": 365.25,
}
_PLACING = ("progress", "cluster", "device")


def fit_channels(
    fit: Callable[..., Model],
    data: Any,
    target: str,
    channels: Sequence[str] | str,
    features: Sequence[str] | str | None = None,
    **options: Any,
) -> Model:
    """Diminishing returns and a non-negative effect for each channel, beside other `features`.

    By default those are all that suit. With one row for each date there is carry-over too, a trend,
    and from 18 months on a season. Channels that clearly help each other get a product. `options`
    are those of `fit`, and the formula is left in `model.settings.formula`.
    """
    if not isinstance(target, str) or not is_table(data) or not channels:
        raise FitlineError(_("Name the target and at least one channel, among a table's columns."))
    if is_dask(data):
        from fitline.data.cluster import not_distributed

        raise not_distributed(str(Option("channels")))
    for name in ("formula", "auto", "positive"):
        if options.pop(name, None):
            raise clash("channels", name)
    settings = settings_from(
        {k: v for k, v in options.items() if k not in _PLACING} | {"target": target}
    )
    table = open_table(data, settings)
    names, (clock, timed) = _names(table, channels), _calendar(table)
    for name in names:
        if table.column(name).kind != "number" or name in (clock, table.column(target).name):
            raise FitlineError(
                _("{name!r} is not a column of spend. Remove it from the channels.").format(
                    name=name
                )
            )
    left_out: list[LeftOutColumn] = []
    taken = [*names, *filter(None, (clock, settings.weights))]
    if features is None:
        suitable, left_out = choose_features(table, target, taken)
        left_out += _derived(table.sample, suitable, names, table.column(target).name)
        features = [name for name in suitable if all(name != left.name for left in left_out)]
    others = [_quoted(name) for name in _names(table, features) if name not in taken]
    carried = "carryover({}, {})" if clock else "{}"
    shapes = [
        f"saturate({carried.format(_quoted(name), _quoted(clock or name))})" for name in names
    ]
    formula = f"{_quoted(target)} ~ {' + '.join([*shapes, *timed, *others])}"
    if 1 < len(names) <= MAX_PAIRED and table.sample.size >= 10 * len(names) ** 2:
        pairs = [":".join(pair) for pair in combinations(shapes, 2)]
        trial = fit(table, formula=" + ".join([formula, *pairs]), **options)
        formula = " + ".join([formula, *compress(pairs, _surely_positive(trial))])
    return replace(fit(table, formula=formula, positive=names, **options), left_out=tuple(left_out))


def _names(table: Table, names: Sequence[str] | str) -> list[str]:
    listed = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(table.column(name).name for name in listed))


def _derived(
    sample: Batch, others: list[str], channels: list[str], target: str
) -> Iterator[LeftOutColumn]:
    """Total spend, profit and ROI. Held fixed, they would take the credit for the channels."""
    spend = [sample.numbers[name] for name in channels]
    total = np.sum(spend, axis=0)
    for name in filter(sample.numbers.__contains__, others):
        column = sample.numbers[name]
        if _is_sum(column, spend):
            yield LeftOutColumn(name, "derived", tuple(channels))
        elif any(_is_sum(x, [*spend, sample.numbers[target]]) for x in (column, column * total)):
            yield LeftOutColumn(name, "derived", (target, *channels))


def _is_sum(whole: Floats, parts: list[Floats]) -> bool:
    """Whether some multiples of the parts add up to the whole, to within rounding."""
    rows = np.column_stack([*parts, whole])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < len(parts) + 5 or not np.ptp(rows[:, -1]):
        return False
    x, y = rows[:, :-1], rows[:, -1]
    return bool((y - x @ np.linalg.lstsq(x, y)[0]).std() < 0.01 * y.std())


def _calendar(table: Table) -> tuple[str | None, list[str]]:
    """The first date, or count of periods, that names each row once; and its trend and season."""
    for column in sorted(table.columns.values(), key=lambda column: column.kind != "date"):
        name, words = column.name, name_words(column.name)
        year = next((length for hint, length in PERIODS.items() if re.fullmatch(hint, words)), None)
        if column.kind == "date" or (column.kind == "number" and year):
            times = np.sort(table.sample.numbers[name])
            steps = np.diff(times[np.isfinite(times)])
            counted = column.kind == "number"
            # 202352 and 202401 are neighbours, so such codes count nothing.
            if steps.size and steps.all() and (not counted or steps.max() < (year or 0) / 4 + 2):
                season = (
                    f"season({_quoted(name)}, 2, {year})" if counted else f"season({_quoted(name)})"
                )
                long = steps.sum() >= SEASON_YEARS * (year if counted and year else 1)
                return name, [_quoted(name), *[season] * bool(long)]
    return None, []


def _surely_positive(trial: Model) -> list[bool]:
    """For each product, whether all but one in a hundred of its draws lie above zero."""
    assert trial.tuning and trial.tuning.coef is not None
    indices = [at.start + 1 for term, at in trial.design.dense_terms if len(term.factors) == 2]
    return list(np.quantile(trial.tuning.coef[:, indices], 0.01, axis=0) > 0)


def _quoted(name: str) -> str:
    if name.isidentifier():
        return name
    mark = next((mark for mark in "`\"'" if mark not in name), None)
    if mark is None:
        raise FitlineError(_("{name!r} holds every kind of quote. Rename it.").format(name=name))
    return f"{mark}{name}{mark}"
