"""Which of a model's columns are spend, where the user has not said."""

import re

import numpy as np

from fitline.design.design import nested
from fitline.io.names import name_words
from fitline.media.hyperparameters import TUNABLE
from fitline.media.market import market_of
from fitline.media.tuning import tuning_of
from fitline.model.feature import Feature
from fitline.model.model import Model

# Numbers that move sales, but that no budget buys.
NOT_SPEND = re.compile(
    r"\b(price|temp(erature)?|rain(fall)?|weather|holidays?|day|week|month|quarter|year|period|t"
    r"|yr|qtr|wk|nbr|imp(ression)?s?|promo\w*"
    r"|trend|season|compet\w*|rate|index|pct|percent|share|stores|distribution|population|income"
    r"|cpi|gdp|unemployment|clicks|views|visits|grps?"
    r"|totals?|sum|ro[ia]s?|profits?|margins?|revenue|sales|orders?|conversions?|cp[acm]|ctr"
    r"|area|\w*rooms?|size|age|floors?|lat\w*|lon|long\w*)\b"
    r"|价|温|天气|节假|假日|周次|月份|季度|年份|竞|率|指数|门店|人口|曝光|点击|面积|房|楼|合计|总计|利润"
)
SPEND = re.compile(r"\b(spend\w*|costs?|budget|ads?|advert\w*)\b| s$|花?费用?|预算|投放|投入|广告")
DERIVED = re.compile(r"\b(totals?|sum|all|overall|ro[ia]s?|profits?|per|cp[acm])\b|合计|总|利润")
RESULT = re.compile(r"\b(impressions?|clicks?|margins?|revenue|sales|orders?|ctr)\b|曝光|点击|销")
EXPOSURE = re.compile(
    r"\b(imps?|impr\w*|clicks?|views?|[gt]rps?|reach|spots|opens|sends|engagements?|likes)\b"
    r"|曝光|点击|展现|展示|播放|触达"
)
RIVAL = re.compile(r"\bcompet|竞品|竞争|对手")
# A column that correlates so with another, and is so many times as large, counts its impressions.
EXPOSURE_CORRELATION, EXPOSURE_RATIO = 0.9, 20
# One whose mean times the others' is so near the target's, and that falls as they rise, is a ratio.
RATIO_SLACK, RATIO_CORRELATION = 0.5, -0.5


def default_channels(model: Model) -> list[str]:
    """Those with carry-over or saturation, or if at most one has, all that could be spend.

    Where two or more are named as spend, the other names are taken to be of something else.
    """
    if channels := market_of(model.design).channels:
        return list(channels)
    shaped = {f.columns[0] for f in nested(model.design.terms) if f.function in TUNABLE}
    ruled_out = _totals(model) | model.design.clocks
    names = [n for n in model.features if n not in ruled_out and not RIVAL.search(name_words(n))]
    if len(shaped) > 1:
        return [name for name in names if name in shaped]
    amounts = [name for name in names if _is_amount(model.features[name])]
    marked = [n for n in amounts if SPEND.search(name_words(n)) and _may_be_spend(n)]
    unmarked = [n for n in amounts if not NOT_SPEND.search(name_words(n)) and _may_be_spend(n)]
    results = _results(model, [*marked, *unmarked])
    chosen = {*shaped, *marked} | (set() if len(marked) > 1 else {*unmarked} - results)
    return [name for name in names if name in chosen]


def offered_channels(model: Model) -> list[str]:
    """The model's columns that could be spend: no flag, total, ratio, exposure or outcome."""
    clock = tuning_of(model).clock
    ruled_out = {clock, *_totals(model), *model.design.clocks}
    own = market_of(model.design).channels
    amounts = [n for n, f in model.features.items() if _is_amount(f) and n not in ruled_out]
    amounts = [name for name in amounts if _may_be_spend(name)]
    offered = {*own, *amounts} - _results(model, amounts)
    return [name for name in model.features if name in offered]


def is_named_as_exposure(name: str) -> bool:
    words = name_words(name)
    return bool(EXPOSURE.search(words) and not SPEND.search(words))


def _may_be_spend(name: str) -> bool:
    words = name_words(name)
    return not DERIVED.search(words) and bool(SPEND.search(words) or not RESULT.search(words))


def _is_amount(feature: Feature) -> bool:
    """Whether it is a number that varies, is never negative, and is no flag or percentage."""
    column, ends = feature.column, (feature.low, feature.high)
    numeric = column.kind == "number" and not feature.levels and column.unit != "%"
    return numeric and ends != (0, 1) and 0 <= (feature.low or 0) < (feature.high or 0)


def _totals(model: Model) -> set[str]:
    """Of each set of columns that are exactly related, the largest, which the others add up to."""
    terms, extents = model.column_map.terms, model.column_stats.extents
    aliases = model.ols.aliases if model.ols else ()
    sets = ([terms[i] for i in (alias.term, *alias.partners)] for alias in aliases)
    return {
        max(names, key=lambda name: extents[name].mean)
        for names in sets
        if len(names) > 2 and {*names} <= extents.keys()
    }


def _results(model: Model, names: list[str]) -> set[str]:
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
        is_exposure = any(correlation(own, [at]) > EXPOSURE_CORRELATION for at in smaller)
        gives_target = abs(mean[own] * mean[others].sum() - mean[-1]) < RATIO_SLACK * mean[-1]
        if is_exposure or (gives_target and correlation(own, others) < RATIO_CORRELATION):
            found.add(name)
    return found
