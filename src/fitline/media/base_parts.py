"""What would have sold with no spend, split into the trend, the calendar and the controls."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Factor, rewritten
from fitline.io.batch import Batch
from fitline.media.attribution import ChannelAttribution
from fitline.media.functions import without_season
from fitline.media.history import History
from fitline.media.market import market_of
from fitline.media.surface import Constant
from fitline.media.vocabulary import PRICE, WEEK, says
from fitline.model.effects import batch_of, typical_row

# The part that each function of the date belongs to.
CALENDAR_PARTS = {
    "season": "season",
    "yearly": "season",
    "monthly": "season",
    "weekday": "season",
    "holiday": "holidays",
}
MAX_CONTROLS = 10  # with more, all but prices make one part, or the table could not be read


def base_parts(unspent: ChannelAttribution) -> dict[str, Floats]:
    """The stack of each part, for rows with no spend. The parts add up to their total.

    One part after another is taken away, and what is left at the end is the level and trend.
    """
    model, market = unspent.model, market_of(unspent.model.design)
    others = {
        *unspent.channels,
        *model.design.clocks,
        market.region,
        unspent.clock and unspent.clock.name,
    }
    controls = [name for name in model.features if name not in others]
    owned: dict[str, list[str]] = {}  # the columns of each part
    for factor in model.design.factors:
        if part := CALENDAR_PARTS.get(factor.function):
            owned[part] = [factor.columns[0]]
    for name in controls:
        alone = len(controls) <= MAX_CONTROLS or says(name, PRICE)
        owned.setdefault(name if alone else "controls", []).append(name)
    typical = batch_of(model, [typical_row(model) | dict.fromkeys(market.channels, 0.0)])
    typical = typical.take(np.zeros(unspent.rows.size, np.int64))
    for name in market.extensive:
        typical.numbers[name] *= market.row_sizes(unspent.rows)
    parts, before = {"trend": unspent.total()}, unspent
    for part, columns in owned.items():
        after = _without(before, part, typical.select({*columns} - others))
        added = before.total(columns) - after.total(columns)
        parts["trend"] = parts["trend"] - added
        parts[part], before = parts.get(part, 0) + added, after
    return parts


def _without(found: ChannelAttribution, part: str, typical: Batch) -> ChannelAttribution:
    """The rows with this part of the calendar made ordinary, and with these `typical` controls."""

    def ordinary(factor: Factor) -> Factor:
        if CALENDAR_PARTS.get(factor.function) == part:
            level = 1 / WEEK if factor.function == "weekday" else 0
            return replace(factor, memory=Constant((level,) * len(factor.names())))
        if factor.function == "growth" and part == "season":
            return replace(factor, params=without_season(factor.params))
        lagged = History.of(factor) and factor.columns[0] in typical.numbers
        return replace(factor, memory=None) if lagged else factor

    model, rows = found.model, found.rows
    rows = replace(
        rows, numbers=rows.numbers | typical.numbers, levels=rows.levels | typical.levels
    )
    return replace(found, model=replace(model, design=rewritten(model.design, ordinary)), rows=rows)
