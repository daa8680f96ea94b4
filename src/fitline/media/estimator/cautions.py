"""Checks of a fitted media model that tell which channels' returns are not to be acted on."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Mask
from fitline.media.estimator.curves import DECAY
from fitline.media.estimator.posterior import MediaEstimates
from fitline.media.records import Caution
from fitline.media.vocabulary import DEMAND, FOLLOWS_DEMAND, WEEK, says
from fitline.solvers.gibbs import disagree

LEAD_Z = 3.0  # standard errors, from which later spend is taken to predict sales
LEAD_WEEKS = 2  # of later spend
# Among many rows a trifle is significant, so it must also be this share of the channel's own z.
LEAD_SHARE = 0.2
# Times the best of the other marginal returns. Channels that are merely good differ by less.
FAR_BEYOND = 2.75
SURELY_BEYOND = 2.0  # the same, for the lower end of its interval
MIN_RIVALS = 2  # a single other channel may just be a poor one
NUDGE = 0.01  # of a period's mean spend: the step over which a marginal return is taken
ALWAYS_ON = 0.9  # the share of periods with spend, on a channel that demand can set
MAX_CHASING_DECAY = 0.5  # a week: spend that follows demand seems to work at once
OVERDRAWN = 0.9  # the share of draws in which the channels bring more than the whole target


def cautions_of(
    found: MediaEstimates, channels: Sequence[str], controls: Sequence[str]
) -> list[tuple[Caution, ...]]:
    """For each channel, the checks that it fails."""
    # A column that measures demand holds it fixed, and so clears a channel that follows it.
    unmeasured = not any(says(name, DEMAND) for name in controls)
    named = np.array([says(name, FOLLOWS_DEMAND) for name in channels]) & unmeasured
    failed: dict[Caution, Mask] = {
        "timing": _precedes_spend(found),
        "follows_demand": named | _far_beyond(found),
        "negative_base": _overdrawn(found),
        "unsettled": disagree(found.chains),
    }
    return [tuple(code for code in failed if failed[code][at]) for at in range(len(channels))]


def _precedes_spend(found: MediaEstimates) -> Mask:
    """Whether the target rises before a channel's spend does, beside all that the model has."""
    failed = np.zeros(len(found.responses), bool)
    for at, response in enumerate(found.responses):
        if response.history and response.timeline:
            weeks = max(LEAD_WEEKS * WEEK / response.days, 1)
            later = response.history.stocks(0, 0, -weeks, weeks).take(response.timeline.own, -1)
            rest = found.adjustment.beside(np.delete(found.curves, at, axis=0))
            own = found.curves[[at]]
            least = max(LEAD_Z**2, LEAD_SHARE**2 * rest.evidence(own)[0])
            failed[at] = rest.beside(own).evidence(later[None])[0] > least
    return failed


def _far_beyond(found: MediaEstimates) -> Mask:
    """Whether a channel is always on, works at once, and surely returns far more than any other."""
    responses, failed = found.responses, np.zeros(len(found.responses), bool)
    marginal = [
        r.tested_return(NUDGE * r.spend.mean(), found.params[:, at], found.effects[:, at])
        for at, r in enumerate(responses)
    ]
    # The steep middle of an S-curve is no sign, so the return on all the spend must be high too.
    lower, middle = np.quantile(np.minimum(marginal, found.returns.T), [0.025, 0.5], axis=1)
    *others, best = np.argsort(middle)
    failed[best] = (
        len(others) >= MIN_RIVALS
        and middle[best] > FAR_BEYOND * middle[others[-1]]
        and lower[best] > SURELY_BEYOND * middle[others[-1]]
        and np.mean(responses[best].spend.any(axis=0)) > ALWAYS_ON
        and found.params[0, best, DECAY] ** (WEEK / responses[best].days) < MAX_CHASING_DECAY
    )
    return failed


def _overdrawn(found: MediaEstimates) -> Mask:
    """The channel that brings most, if all together bring more than there is."""
    background, first = found.adjustment.background, found.responses[0]
    target = ((background.y + background.centres[:, None]) * first.sizes)[found.noise.given > 0]
    count = len(found.responses)
    brought = found.chains[..., :count] * [r.total / first.present.sum() for r in found.responses]
    typical = brought.mean(axis=(0, 1))
    negative = target.min() >= 0 and np.mean(brought.sum(axis=-1) > target.mean()) > OVERDRAWN
    return np.asarray(negative & (typical == typical.max()))
