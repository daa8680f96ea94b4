"""Which of a model's columns are spend, where the user has not said."""

from fitline.media.hyperparameters import TUNABLE
from fitline.media.market import market_of
from fitline.media.vocabulary import DERIVED, MEDIUM, RIVAL, SPEND, says
from fitline.model.model import Model


def spend_columns(model: Model) -> list[str]:
    """The columns with carry-over or saturation, or if at most one has, those named as spend.

    Failing two of those, names of media count too. Where names do not tell, there are none.
    """
    if channels := market_of(model.design).channels:
        return list(channels)
    shaped = {f.columns[0] for f in model.design.factors if f.function in TUNABLE}
    ruled_out = _totals(model) | model.design.clocks
    names = [name for name in model.features if name not in ruled_out and not says(name, RIVAL)]
    if len(shaped) > 1:
        return [name for name in names if name in shaped]
    amounts = [n for n in names if _is_amount(model, n) and not says(n, DERIVED)]
    chosen = {name for name in amounts if says(name, SPEND)}
    if len(chosen) < 2:
        chosen |= {name for name in amounts if says(name, MEDIUM)}
    chosen |= shaped
    # One name is too little to go by, if there are other amounts that might share the budget.
    return (
        [name for name in names if name in chosen]
        if len(chosen) > 1 or chosen >= {*amounts}
        else []
    )


def _is_amount(model: Model, name: str) -> bool:
    """Whether it is a number that varies, is never negative, and is no flag or percentage."""
    feature = model.features[name]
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
