"""A media model for someone who knows their channels, and would rather not write a formula."""

from collections.abc import Sequence
from itertools import combinations, compress
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.fitting import fit
from fitline.messages import _
from fitline.model.model import Model
from fitline.settings import Settings
from fitline.tables.table import Table, open_table

SEASON_YEARS = 1.5  # with less, a season cannot be told from what else happened that year
MOST_PAIRED = 5


def fit_channels(
    data: Any, target: str, channels: Sequence[str], features: Sequence[str] = (), **options: Any
) -> Model:
    """Diminishing returns and a non-negative effect for each channel, beside other `features`.

    With one row for each date there is carry-over too, a trend, and from 18 months on a season.
    Channels that clearly help each other get a product. `options` are those of `fit`, and the
    formula is in `model.settings.formula`.
    """
    reading = {name: value for name, value in options.items() if name != "progress"}
    table = open_table(data, Settings(**reading))
    names = [table.column(name).name for name in channels]
    if not names:
        raise FitlineError(_("Name at least one channel."))
    clock, terms = _calendar(table)
    shapes = [
        f"saturate(carryover({_quoted(name)}, {_quoted(clock)}))"
        if clock
        else f"saturate({_quoted(name)})"
        for name in names
    ]
    others = dict.fromkeys(table.column(name).name for name in features)
    terms += [_quoted(name) for name in others if name not in (*names, clock)]
    formula = f"{_quoted(target)} ~ {' + '.join([*shapes, *terms])}"
    if 1 < len(names) <= MOST_PAIRED and table.sample.size >= 10 * len(names) ** 2:
        pairs = [":".join(pair) for pair in combinations(shapes, 2)]
        trial = fit(table, formula=" + ".join([formula, *pairs]), **options)
        formula = " + ".join([formula, *compress(pairs, _surely_positive(trial))])
    return fit(table, formula=formula, positive=names, **options)


def _calendar(table: Table) -> tuple[str | None, list[str]]:
    """The first date that names each row once, and its terms for trend and season."""
    for name, column in table.columns.items():
        if column.kind == "date":
            dates = table.sample.numbers[name]
            if len(np.unique(dates[np.isfinite(dates)])) == len(dates):
                season = [f"season({_quoted(name)})"] * bool(np.ptp(dates) >= SEASON_YEARS)
                return name, [_quoted(name), *season]
    return None, []


def _surely_positive(trial: Model) -> list[bool]:
    """For each product, whether all but one in a hundred of its draws lie above zero."""
    assert trial.tuning and trial.tuning.coef is not None
    places = [at.start + 1 for term, at in trial.design.dense_terms if len(term.factors) == 2]
    return list(np.quantile(trial.tuning.coef[:, places], 0.01, axis=0) > 0)


def _quoted(name: str) -> str:
    if name.isidentifier():
        return name
    mark = next((mark for mark in "`\"'" if mark not in name), None)
    if mark is None:
        raise FitlineError(_("{name!r} holds every kind of quote. Rename it.").format(name=name))
    return f"{mark}{name}{mark}"
