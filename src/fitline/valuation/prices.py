"""Telling a nominal price, as of a gift, from a real one."""

import math
import sys

from fitline.design.histogram import LogHistogram
from fitline.formatting import figure
from fitline.messages import ngettext
from fitline.model.model import Model
from fitline.spelling import Command, Option
from fitline.valuation.vocabulary import names_homes

NOMINAL_FACTOR = 50  # a nominal price is at least this many times below the median
NOMINAL_SPREADS = 4  # and this many standard deviations, on a log scale
MARKET_RANGE = 1000  # a price this many times below the dearest does not count towards the median
MAX_NEGATIVE_SHARE = 0.02  # with more, the column holds changes or profits, and no prices


def nominal_limit(prices: LogHistogram) -> float | None:
    """Return the price below which one is nominal, or None if these cannot be judged so.

    The spread is measured above the median, where nominal prices cannot inflate it.
    """
    count = prices.count_below(math.inf)
    positive = count - prices.count_below(sys.float_info.min)
    if not positive or prices.count_below(0) > max(MAX_NEGATIVE_SHARE * count, 1):
        return None
    lowest = prices.quantile(0.98, sys.float_info.min) / MARKET_RANGE
    median = prices.quantile(0.5, lowest)
    spread = min(math.log(prices.quantile(0.84, lowest) / median), math.log(MARKET_RANGE))
    return prices.edge_below(median / max(NOMINAL_FACTOR, math.exp(NOMINAL_SPREADS * spread)))


def nominal_warnings(model: Model) -> list[str]:
    """Warn if a model that screened nothing was fitted on rows that were no sales at all."""
    prices = model.column_stats.targets
    if not prices or model.settings.auto or not names_homes(model.design):
        return []
    if not (limit := nominal_limit(prices)) or not (count := prices.count_below(limit)):
        return []
    text = ngettext(
        "{count:,} row has a nominal {target}, under {limit}, as in a gift or a transfer within a "
        "family. It was fitted as a market price. {auto} screens out such rows, bulk sales and "
        "implausible prices, and {screen} lists them.",
        "{count:,} rows have a nominal {target}, under {limit}, as in gifts and transfers within a "
        "family. They were fitted as market prices. {auto} screens out such rows, bulk sales and "
        "implausible prices, and {screen} lists them.",
        count,
    )
    cures = {"auto": Option("auto", True), "screen": Command("screen")}
    return [text.format(count=count, target=model.target, limit=figure(limit), **cures)]
