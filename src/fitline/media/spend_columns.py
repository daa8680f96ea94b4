"""Which of a model's columns are spend, where the user has not said."""

import numpy as np

from fitline.design.design import nested
from fitline.media.hyperparameters import TUNABLE
from fitline.media.market import market_of
from fitline.media.vocabulary import DERIVED, NOT_SPEND, RIVAL, SPEND, is_exposure, says
from fitline.model.feature import Feature
from fitline.model.model import Model

# A column that correlates so with another, and is so many times as large, counts its impressions.
EXPOSURE_CORRELATION = 0.9
EXPOSURE_RATIO = 20
# One whose mean times the others' is so near the target's, and that falls as they rise, is a ratio.
RATIO_SLACK = 0.5
RATIO_CORRELATION = -0.5


def spend_columns(model: Model) -> list[str]:
    """The columns with carry-over or saturation, or if at most one has, all that could be spend.

    Where two or more are named as spend, the other names are taken to be of something else.
    """
    if channels := market_of(model.design).channels:
        return list(channels)
    shaped = {f.columns[0] for f in nested(model.design.terms) if f.function in TUNABLE}
    ruled_out = _totals(model) | model.design.clocks
    names = [name for name in model.features if name not in ruled_out and not says(name, RIVAL)]
    if len(shaped) > 1:
        return [name for name in names if name in shaped]
    amounts = [n for n in names if _is_amount(model.features[n]) and not says(n, DERIVED)]
    chosen = {name for name in amounts if says(name, SPEND)}
    if len(chosen) < 2:
        others = {name for name in amounts if not says(name, NOT_SPEND) and not is_exposure(name)}
        chosen |= others - _results(model, chosen | others)
    return [name for name in names if name in chosen | shaped]


def _is_amount(feature: Feature) -> bool:
    """Whether it is a number that varies, is never negative, and is no flag or percentage."""
    column, ends = feature.column, (feature.low, feature.high)
    numeric = column.kind == "number" and not feature.levels and column.unit != "%"
    return numeric and ends != (0, 1) and 0 <= (feature.low or 0) < (feature.high or 0)


def _totals(model: Model) -> set[str]:
    """Of each set of columns that are exactly related, the largest, which the others add up to."""
    terms, extents = model.column_map.terms, model.column_stats.extents
    aliases = model.unpenalised.aliases if model.unpenalised else ()
    sets = ([terms[i] for i in (alias.term, *alias.partners)] for alias in aliases)
    return {
        max(names, key=lambda name: extents[name].mean)
        for names in sets
        if len(names) > 2 and {*names} <= extents.keys()
    }


def _results(model: Model, names: set[str]) -> set[str]:
    """Those of the columns that the others bring about: impressions, and the return on spend."""
    if not (stats := model.stats):
        return set()
    terms = {name: at for at, name in enumerate(model.design.dense_names) if name in names}
    cross, mean, found = stats.cross, stats.mean, set()

    def correlation(own: int, summed: list[int]) -> float:
        squares = cross[own, own] * cross[np.ix_(summed, summed)].sum()
        return float(cross[own, summed].sum() / (squares**0.5 or 1))

    for name, own in terms.items():
        others = [at for at in terms.values() if at != own]
        smaller = [at for at in others if mean[own] > EXPOSURE_RATIO * mean[at]]
        counts = any(correlation(own, [at]) > EXPOSURE_CORRELATION for at in smaller)
        gives_target = abs(mean[own] * mean[others].sum() - mean[-1]) < RATIO_SLACK * mean[-1]
        if counts or (gives_target and correlation(own, others) < RATIO_CORRELATION):
            found.add(name)
    return found
