"""The measures of a ratio study, each with its confidence interval.

The definitions, the ranges for homes and the confidence level are those of the IAAO's Standard on
Ratio Studies of 2026.
"""

import math
from dataclasses import asdict, dataclass, field
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from fitline.arrays import Floats
from fitline.inference.covariance import t_quantile

Interval = tuple[float, float]
Equity = Literal["regressive", "progressive", "no_bias_shown"]
VERTICAL = ("vei", "prb")  # the measures on which that verdict rests
STANDARD = "IAAO Standard on Ratio Studies (2026)"
RANGES = {
    "median": (0.90, 1.10),
    "cod": (5, 15),
    "prd": (0.98, 1.03),
    "prb": (-0.05, 0.05),
    "vei": (-10, 10),
}
LEVEL = 0.90
NORMAL_QUANTILE = NormalDist().inv_cdf((1 + LEVEL) / 2)
VEI_GROUPS = {501: 10, 51: 4, 20: 2}  # by the fewest sales that get so many
ENOUGH_SALES = 30  # with fewer, the intervals are too wide to judge by
FEWEST_FOR_INTERVALS = 5  # with fewer, no two ratios are a 90% interval for the median
SMALL_SAMPLE = 30  # up to which the standard takes the median's interval from the binomial
WIDEST_COD = 1e6  # times the estimate: an interval that reaches further says no more


@dataclass(frozen=True)
class Ratios:
    sales: int
    median: float
    cod: float | None = None  # coefficient of dispersion: mean distance from the median, in percent
    prd: float | None = None  # price-related differential: above 1, cheap homes are valued too high
    prb: float | None = None  # price-related bias: the change in the ratio when the value doubles
    vei: float | None = None  # vertical equity indicator: dearest less cheapest group, in percent
    intervals: dict[str, Interval] = field(default_factory=dict)  # by measure

    @classmethod
    def of(
        cls, estimates: Floats, prices: Floats, vertical: bool = True, level_error: float = 0
    ) -> "Ratios":
        """Unless `vertical`, leave out PRD, PRB and VEI: in one band of prices they are noise.

        `level_error` is a relative standard error that all prices share, as from a market trend.
        """
        ratios = estimates / prices
        median = float(np.median(ratios))
        if len(ratios) < 2 or median <= 0 or estimates.sum() <= 0:
            return cls(len(ratios), median)
        off = ratios / median - 1  # each ratio's relative distance from the median
        proxy = value_proxy(estimates, prices, median)
        apart = np.subtract(_median_interval(ratios), median)
        below, above = np.hypot(apart, NORMAL_QUANTILE * level_error * median).tolist()
        found = {
            "median": (median, (median - below, median + above)),
            "cod": _cod(off),
            "prd": _prd(ratios, estimates, prices) if vertical else None,
            "prb": _prb(off, proxy) if vertical else None,
            "vei": _vei(off, proxy) if vertical else None,
        }
        measured = {name: pair for name, pair in found.items() if pair}
        intervals = {name: pair[1] for name, pair in measured.items()}
        points: dict[str, Any] = {name: pair[0] for name, pair in measured.items()}
        enough = len(ratios) >= FEWEST_FOR_INTERVALS
        return cls(len(ratios), **points, intervals=intervals if enough else {})

    @property
    def outside(self) -> list[str]:
        """The measures whose whole interval misses the IAAO's range."""
        return [
            name
            for name, (lower, upper) in self.intervals.items()
            if upper < RANGES[name][0] or lower > RANGES[name][1]
        ]

    @property
    def undecided(self) -> list[str]:
        """The measures that miss the range by no more than chance could explain."""
        return [
            name
            for name, (low, high) in RANGES.items()
            if (point := getattr(self, name)) is not None
            and not low <= point <= high
            and name not in self.outside
        ]

    @property
    def vertical_equity(self) -> Equity | None:
        """The verdict on cheap and dear homes, or None if there are too few sales for one.

        One of the VEI and the PRB must be outside its range, and the other lean the same way beyond
        chance. The PRD has no say: it is above its range for any noisy valuer, however fair.
        """
        if not (ends := [self.intervals[name] for name in VERTICAL if name in self.intervals]):
            return None
        is_outside = any(name in self.outside for name in VERTICAL)
        if is_outside and np.max(ends) < 0:
            return "regressive"
        return "progressive" if is_outside and np.min(ends) > 0 else "no_bias_shown"

    def to_dict(self) -> dict[str, Any]:
        verdicts = {"outside": self.outside, "undecided": self.undecided}
        found = {"vertical_equity": self.vertical_equity, "too_few": self.sales < ENOUGH_SALES}
        return asdict(self) | verdicts | found


def value_proxy(estimates: Floats, prices: Floats, median: float) -> Floats:
    """Return the mean of price and estimate. By price alone, cheap homes would look overvalued."""
    return (estimates / (median or 1) + prices) / 2


def _median_interval(ratios: Floats) -> Interval:
    """Return the standard's interval, from the ranks of the ratios. It assumes no distribution."""
    count = len(ratios)
    if count > SMALL_SAMPLE:  # it counts this many places down and up from the median
        places = math.ceil(NORMAL_QUANTILE * math.sqrt(count) / 2 + (0 if count % 2 else 0.5))
        below = float(count // 2 - places)
    else:  # it interpolates between the ranks whose chances lie on either side of the level
        chances = np.cumsum([math.comb(count, rank) / 2**count for rank in range(count)])
        below = float(np.interp((1 - LEVEL) / 2, chances, range(count)))
    lower, upper = np.quantile(ratios, [below / (count - 1), 1 - below / (count - 1)])
    return float(lower), float(upper)


def _margin(influence: Floats, df: float) -> float:
    """From each sale's influence on an estimate, the half-width of its interval."""
    count = len(influence)
    error = math.sqrt(float(influence @ influence) / count / (count - 1))
    return t_quantile((1 + LEVEL) / 2, max(df, 1)) * error


def _cod(off: Floats) -> tuple[float, Interval]:
    """Return the COD, and its interval by the delta method on the log scale.

    Distances from the sample's own median are too small, which a factor n / (n - 1) makes up for.
    """
    count, distances = len(off), np.abs(off)
    if not (cod := float(distances.mean())):
        return 0.0, (0.0, 0.0)
    # The median's own error, with the density there taken from the middle half.
    lower, upper = np.quantile(off, [0.25, 0.75])
    influence = distances / cod - 1 - np.sign(off) * (upper - lower)
    centre = 100 * cod * count / (count - 1)
    margin = min(_margin(influence, count - 2), math.log(WIDEST_COD))
    return 100 * cod, (min(centre * math.exp(-margin), 100 * cod), centre * math.exp(margin))


def _prd(ratios: Floats, estimates: Floats, prices: Floats) -> tuple[float, Interval]:
    """Return the PRD, and its interval by the jackknife.

    A few dear sales carry the weighted mean, so Satterthwaite's degrees of freedom are used.
    """
    count, sums = len(ratios), [float(v.sum()) for v in (ratios, prices, estimates)]
    prd = sums[0] / count * sums[1] / sums[2]
    with np.errstate(all="ignore"):
        without = (sums[0] - ratios) / (count - 1) * (sums[1] - prices) / (sums[2] - estimates)
    without = np.nan_to_num(without, posinf=0, neginf=0)
    shares = ((prices + estimates) / (sums[1] + sums[2]) - 1 / count) ** 2  # of the variance
    df = shares.sum() ** 2 / (shares @ shares) if shares.any() else count - 1
    margin = _margin((count - 1) * (without.mean() - without), min(float(df), count - 1))
    return prd, (prd - margin, prd + margin)


def _prb(off: Floats, proxy: Floats) -> tuple[float, Interval] | None:
    """Return the PRB with an HC3 interval, since ratios scatter more among cheap homes."""
    size, off = np.log2(proxy[proxy > 0]), off[proxy > 0]
    if (count := len(size)) < 3 or not np.ptp(size):
        return None
    size, off = size - size.mean(), off - off.mean()
    squares = float(size @ size)
    slope = float(size @ off) / squares
    room = np.maximum(1 - 1 / count - size**2 / squares, 1e-8)
    error = float(np.linalg.norm(size * (off - slope * size) / room)) / squares
    margin = t_quantile((1 + LEVEL) / 2, count - 2) * error
    return slope, (slope - margin, slope + margin)


def _vei(off: Floats, proxy: Floats) -> tuple[float, Interval] | None:
    """Return the VEI with the standard's interval, which takes ratios for log-normal."""
    groups = next((groups for fewest, groups in VEI_GROUPS.items() if len(off) >= fewest), None)
    if not groups or not np.ptp(proxy):
        return None
    low, high = np.quantile(proxy, [1 / groups, 1 - 1 / groups])
    ends = [1 + off[proxy <= low], 1 + off[proxy > high if high < proxy.max() else proxy == high]]
    cheap, dear = medians = np.array([np.median(group) for group in ends])
    logs = [np.log(group[group > 0]) for group in ends]
    variances = [math.pi / 2 * own.var(ddof=1) / len(own) if len(own) > 1 else 0 for own in logs]
    vei, margin = (
        100 * float(dear - cheap),
        100 * NORMAL_QUANTILE * math.sqrt(medians**2 @ variances),
    )
    return vei, (vei - margin, vei + margin)
