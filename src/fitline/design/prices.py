"""Telling the price of a property from other targets, and a nominal price from a real one."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.homes import signs_of_homes
from fitline.io.names import name_words

SALE_PRICE = re.compile(
    r"price|prix|preis|\bpre(ci?o|ço|zzo)|prijs|hinta|cena|цена|[价價価]|consideration|\bvaleur"
    r"|\b(sale|deed) ?(amount|amt)|成交金额|가격|거래금액"
    r"|(house|home|market|property|sale|assessed|appraised) ?value"
    r"|\bprc\d?\b|\bsold for\b|köpesumma|kjøpesum|købesum|koopsom"
)
ANY_SUM = re.compile(r"amount|amt|value|valor|importe|montant|wert|стоимость")  # as a whole name
NOT_A_LEVEL = re.compile(r"change|growth|diff|index|discount|\bcut|drop|return|ratio\b|评价|涨|跌")
BIN_SHIFT = 50  # a float's bits above these give four bins for each doubling
NOMINAL_FACTOR, NOMINAL_SPREADS = 50, 4  # a nominal price is below the median by both
MARKET_RANGE = 1000  # a price this many times below the dearest does not count towards the median
MAX_NEGATIVE_SHARE = 0.02


def is_sale_price(design: Design) -> bool:
    """Whether the target is named as a price, and the names give several signs of a home.

    A name that any sum of money could have needs both a floor area and rooms beside it.
    """
    target = name_words(design.target.name)
    is_price = SALE_PRICE.search(target) and not NOT_A_LEVEL.search(target)
    if not (is_price or ANY_SUM.fullmatch(target)):
        return False
    signs = signs_of_homes([f"{c.name} {c.unit or ''}" for c in (design.target, *design.columns)])
    return len(signs) > 1 if is_price else signs >= {"area", "rooms"}


@dataclass(frozen=True)
class PriceHistogram:
    """Prices counted on a log scale. Histograms add up, so a fit needs no extra pass for one."""

    bins: tuple[tuple[int, int], ...] = ()  # (bin, count); 0 holds zeros, and -1 negative prices

    @classmethod
    def of(cls, prices: Floats) -> "PriceHistogram":
        bits = (prices[np.isfinite(prices)] + 0.0).view(np.int64)
        counts = np.bincount(np.maximum(bits >> BIN_SHIFT, -1) + 1)
        used = np.flatnonzero(counts)
        return cls(tuple(zip((used - 1).tolist(), counts[used].tolist(), strict=True)))

    def __add__(self, other: "PriceHistogram") -> "PriceHistogram":
        return PriceHistogram(tuple(sorted((self.counts + other.counts).items())))

    @property
    def counts(self) -> Counter[int]:
        return Counter(dict(self.bins))

    @property
    def nominal_limit(self) -> float | None:
        """Prices below this are nominal. None if these are not prices that can be judged so.

        The spread is measured above the median, where nominal prices cannot inflate it.
        """
        counts, positive = self.counts, {b: count for b, count in self.bins if b > 0}
        if not positive or counts[-1] > max(MAX_NEGATIVE_SHARE * counts.total(), 1):
            return None
        lowest = _quantile(positive, 0.98) / MARKET_RANGE
        market = {b: count for b, count in positive.items() if _edge(b) >= lowest}
        median = _quantile(market, 0.5)
        spread = min(math.log(_quantile(market, 0.84) / median), math.log(MARKET_RANGE))
        limit = median / max(NOMINAL_FACTOR, math.exp(NOMINAL_SPREADS * spread))
        return _edge(max(int(np.float64(limit).view(np.int64)) >> BIN_SHIFT, 1))

    @property
    def nominal(self) -> int:
        """How many of the prices are nominal."""
        if (limit := self.nominal_limit) is None:
            return 0
        return sum(count for b, count in self.bins if b <= 0 or _edge(b) < limit)


def _edge(bin_number: int) -> float:
    return float(np.int64(bin_number << BIN_SHIFT).view(np.float64))


def _quantile(counts: dict[int, int], share: float) -> float:
    bins = sorted(counts)
    reached = np.cumsum([counts[b] for b in bins])
    return _edge(bins[int(np.searchsorted(reached, share * reached[-1]))])
