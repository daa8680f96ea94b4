"""Sets what the user knows of a channel, from lift tests or as a range, beside the data.

Where they agree, both count. Where they do not, it is the data that is confounded: whatever moves
with that channel's spend is then credited to no channel, and only the user's word is left.
"""

import numpy as np

from fitline.arrays import Floats
from fitline.media.estimator.curves import Z_95, Claim
from fitline.media.estimator.posterior import MediaEstimates
from fitline.media.records import Comparison
from fitline.media.tuning import drawn_band

CONFLICT_Z = 2.0  # standard errors of the difference


def compared(claim: Claim, alone: MediaEstimates, at: int) -> Comparison:
    """A claim about channel `at`, beside the estimates that were made without any."""
    drawn: Floats = alone.returns[:, at]
    if claim.spend is not None:
        params, effects = alone.params[:, at], alone.effects[:, at]
        drawn = alone.responses[at].tested_return(claim.spend, params, effects)
    # The spread is that of the bulk of the draws: a few odd curves would excuse any difference.
    low, middle, high = np.quantile(drawn[1:], [0.16, 0.5, 0.84])
    error = np.hypot(claim.error, middle - low if claim.value < middle else high - middle)
    value, lower, upper = (float(end[0]) for end in drawn_band(drawn[:, None], 0.95))
    return Comparison(
        spend=claim.spend,
        given=(claim.value, claim.value - Z_95 * claim.error, claim.value + Z_95 * claim.error),
        data_alone=(value, lower, upper),
        conflicts=bool(abs(claim.value - middle) > CONFLICT_Z * error),
    )
