"""Current spend for some dates, where a channel's spend follows the time of year."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.media.channels import past_spend
from fitline.media.periods import history_of
from fitline.media.tuning import tuning_of
from fitline.model.model import Model

MIN_YEARS = 1.9  # with less, too few periods can be set beside those of a year before
# The correlation with a year before. Three years of spend with no season seldom reach it.
SEASONAL = 0.4


def in_season(model: Model, dates: Floats) -> tuple[Model, list[str]]:
    """The model whose current spend is that at this time of year, and the channels so changed."""
    if not (media := model.media) or not dates.size or not tuning_of(model).dated:
        return model, []
    history, current = history_of(model.design), {}
    into_span = (history.dates - dates[0] + history.period / 2) % 1
    is_recent = history.dates >= (media.current_since or 0)
    alike = is_recent & (into_span < len(dates) * history.period)
    for channel in media.channels:
        spend = past_spend(model, channel.name)
        if alike.any() and _is_seasonal(history.dates, spend.sum(axis=0)):
            current[channel.name] = tuple(spend[:, alike].mean(axis=1).tolist())
    channels = tuple(replace(c, current=current.get(c.name, c.current)) for c in media.channels)
    return replace(model, details=replace(media, channels=channels)), list(current)


def _is_seasonal(dates: Floats, spend: Floats) -> bool:
    """Whether spend, less its trend, is much as it was a year before."""
    left = spend - np.polynomial.Polynomial.fit(dates, spend, 1)(dates)
    later = dates >= dates[0] + 1
    now, before = left[later], np.interp(dates[later] - 1, dates, left)
    alike = now @ before > SEASONAL * np.linalg.norm(now) * np.linalg.norm(before)
    return bool(alike and np.ptp(dates) > MIN_YEARS)
