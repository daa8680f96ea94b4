"""Telling the price of a property from other targets, and a nominal price from a real one."""

import math
import re
import sys
from functools import lru_cache

from fitline.design.design import Design
from fitline.design.histogram import LogHistogram
from fitline.formatting import figure
from fitline.io.names import name_words
from fitline.messages import ngettext
from fitline.model.model import Model
from fitline.spelling import Command, Option
from fitline.valuation.vocabulary import signs_of_homes

SALE_PRICE = re.compile(
    r"price|prix|preis|\bpre(ci?o|ço|zzo)|prijs|hinta|cena|цена|[价價価]|consideration|\bvaleur"
    r"|\b(sale|deed) ?(amount|amt)|成交金额|가격|거래금액"
    r"|(house|home|market|property|sale|assessed|appraised) ?value"
    r"|\bprc\d?\b|\bsold for\b|köpesumma|kjøpesum|købesum|koopsom"
)
ANY_SUM = re.compile(r"amount|amt|value|valor|importe|montant|wert|стоимость")  # as a whole name
NOT_A_LEVEL = re.compile(r"change|growth|diff|index|discount|\bcut|drop|return|ratio\b|评价|涨|跌")
NOMINAL_FACTOR, NOMINAL_SPREADS = 50, 4  # a nominal price is below the median by both
MARKET_RANGE = 1000  # a price this many times below the dearest does not count towards the median
MAX_NEGATIVE_SHARE = 0.02


def is_sale_price(design: Design) -> bool:
    """Whether the target is named as a price, and the names give several signs of a home.

    A name that any sum of money could have needs both a floor area and rooms beside it.
    """
    is_price = names_a_price(design.target.name)
    if not (is_price or ANY_SUM.fullmatch(name_words(design.target.name))):
        return False
    signs = signs_of_homes([f"{c.name} {c.unit or ''}" for c in (design.target, *design.columns)])
    return len(signs) > 1 if is_price else signs >= {"area", "rooms"}


@lru_cache(64)
def names_a_price(name: str) -> bool:
    words = name_words(name)
    return bool(SALE_PRICE.search(words)) and not NOT_A_LEVEL.search(words)


def nominal_limit(prices: LogHistogram) -> float | None:
    """Prices below this are nominal. None if these are not prices that can be judged so.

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
    """For a model that screened nothing: whether some of its rows were no sales at all."""
    prices = model.column_stats.targets
    if not prices or model.settings.auto or not is_sale_price(model.design):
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
