"""Simulated markets whose true returns are known, for testing media models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.signal import lfilter

START, DAY = np.datetime64("2021-01-04"), np.timedelta64(1, "D")


@dataclass
class Channel:
    """`spend` is (regions, periods). `roi` is the true return on all of it."""

    spend: np.ndarray
    roi: float
    decay: float = 0.0
    half: float | None = None  # as a multiple of the mean spend; None for a straight line
    steepness: float = 1.0
    sizes: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))
    strengths: np.ndarray | float = 1.0  # as (regions, 1), or as (1, periods)
    starts: Sequence[float] = (1,)  # the shares of spend that start to work 0, 1, 2… periods later
    booked: np.ndarray | None = None  # what the table shows, if that is not when the spend ran

    def __post_init__(self) -> None:
        self.spend, self.strengths = np.atleast_2d(self.spend, self.strengths)
        opening = self.decay * self.spend.mean(axis=1, keepdims=True)
        late = sum(share * np.roll(self.spend, n, axis=1) for n, share in enumerate(self.starts))
        stock = lfilter([1 - self.decay], [1, -self.decay], late, zi=opening)[0]
        curve = self.strengths * self._curve(stock)
        self.scale = self.roi * self.spend.sum() / curve.sum()
        self.effect = self.scale * curve
        if self.booked is None:
            self.booked = self.spend

    def _curve(self, stock: np.ndarray) -> np.ndarray:
        if self.half is None:
            return stock
        half = self.half * self.sizes * (self.spend / self.sizes).mean()
        return self.sizes / (1 + (half / np.maximum(stock, 1e-9)) ** self.steepness)

    def kept_up(self, amount: np.ndarray) -> np.ndarray:
        """What each amount a period would add from now on, shared among the regions as before."""
        shares = self.spend.sum(axis=1, keepdims=True) / self.spend.sum()
        return self.scale * (self.strengths[:, -1:] * self._curve(shares * amount)).sum(axis=0)


@dataclass
class Market:
    table: pl.DataFrame
    channels: dict[str, Channel]
    known: dict = field(default_factory=dict)  # options of the fit, such as a lift test


def market(base: np.ndarray, channels: dict[str, Channel], step: int = 7, **others) -> Market:
    """The table of a market whose revenue without any spend would be `base`."""
    revenue = np.atleast_2d(base) + sum(channel.effect for channel in channels.values())
    regions, periods = revenue.shape
    columns = {"date": np.tile(START + step * DAY * np.arange(periods), regions)}
    if regions > 1:
        columns["region"] = np.repeat([f"R{index}" for index in range(regions)], periods)
    named = {name: c.booked for name, c in channels.items()} | others | {"revenue": revenue}
    columns |= {name: np.broadcast_to(x, revenue.shape).ravel() for name, x in named.items()}
    return Market(pl.DataFrame(columns), channels)


def season(weeks: int = 156) -> np.ndarray:
    return np.sin(2 * np.pi * np.arange(weeks) / 52.18 + 1)


def wandering(rng, shape, persistence: float) -> np.ndarray:
    """Noise of unit variance in which neighbours are alike."""
    return lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], rng.normal(size=shape))


def flights(rng, weeks: int = 156) -> np.ndarray:
    """Bursts of four weeks, on for two fifths of the time."""
    blocks = weeks // 4
    return np.repeat((rng.random(blocks) < 0.4) * rng.uniform(0.5, 1.5, blocks), 4)


def straight(rng) -> Market:
    channels = {
        "tv": Channel(rng.gamma(4, 2000, 156), 2, 0.6),
        "search": Channel(rng.gamma(10, 500, 156) * (1 + 0.3 * season()), 3.5, 0.1),
        "social": Channel(rng.gamma(5, 800, 156), 1, 0.3),
    }
    base = 80_000 + 9000 * season() + 60 * np.arange(156) + rng.normal(0, 2500, 156)
    return market(base, channels)


def diminishing(rng) -> Market:
    channels = {
        "tv": Channel(rng.gamma(2, 4000, 156), 2, 0.5, half=1),
        "search": Channel(rng.gamma(3, 1500, 156), 4, 0, half=0.7),
        "social": Channel(rng.gamma(2, 2000, 156), 1.2, 0.2, half=2),
    }
    return market(80_000 + 6000 * season() + rng.normal(0, 2000, 156), channels)


def s_curves(rng) -> Market:
    channels = {
        "tv": Channel(rng.gamma(2, 4000, 156), 2.5, 0.3, half=1.1, steepness=3),
        "video": Channel(rng.gamma(2, 2500, 156), 1.5, 0, half=0.8, steepness=2),
        "search": Channel(rng.gamma(4, 1000, 156), 2, 0, half=1.5),
    }
    return market(80_000 + 6000 * season() + rng.normal(0, 2000, 156), channels)


def flighted(rng) -> Market:
    """Radio mostly runs when television does."""
    bursts = flights(rng)
    radio = 0.7 * bursts * rng.lognormal(0, 0.3, 156) + 0.3 * flights(rng)
    channels = {
        "tv": Channel(20_000 * bursts, 1.5, 0.6, half=3),
        "radio": Channel(9000 * radio, 3, 0.3),
        "search": Channel(rng.gamma(8, 500, 156), 2),
    }
    return market(80_000 + 6000 * season() + 2500 * wandering(rng, 156, 0.3), channels)


def correlated(rng) -> Market:
    """One budget drives all three, which correlate at about 0.85."""
    budget = np.exp(0.45 * wandering(rng, 156, 0.5))
    spend = budget * rng.lognormal(0, 0.18, (3, 156)) * [[8000], [5000], [4000]]
    channels = {
        "tv": Channel(spend[0], 1, 0.5),
        "search": Channel(spend[1], 3, 0, half=3),
        "social": Channel(spend[2], 2, 0.2),
    }
    return market(80_000 + 6000 * season() + rng.normal(0, 2500, 156), channels)


def no_effect(rng) -> Market:
    channels = {
        "tv": Channel(rng.gamma(3, 2500, 156), 2.5, 0.5),
        "search": Channel(rng.gamma(6, 800, 156), 2, 0, half=3),
        "print": Channel(rng.gamma(6, 700, 156) * (1 + 0.3 * season()), 0),
    }
    return market(80_000 + 9000 * season() + rng.normal(0, 3000, 156), channels)


def ten_channels(rng) -> Market:
    """On two years."""
    channels = {
        f"channel{index}": Channel(
            rng.uniform(1500, 7000) * (2.5 * flights(rng, 104) if index < 3 else 1)
            * rng.gamma(4, 0.25, 104),
            rng.uniform(0.5, 4),
            rng.uniform(0, 0.6),
            rng.uniform(1, 4) if index % 2 else None,
        )
        for index in range(10)
    }  # fmt: skip
    return market(200_000 + 15_000 * season(104) + rng.normal(0, 4000, 104), channels)


def forty_regions(rng) -> Market:
    """The largest is about fifty times the smallest. Television is bought nationally."""
    sizes, shape = rng.lognormal(0, 0.9, (40, 1)), (40, 156)
    local = sizes * rng.lognormal(0, 0.25, (2, 40, 1)) * rng.gamma(5, 0.2, (2, *shape))
    channels = {
        "tv": Channel(sizes * 2000 * flights(rng), 2, 0.6, half=3, sizes=sizes),
        "search": Channel(600 * local[0] * (1 + 0.4 * season()), 1, 0, sizes=sizes),
        "social": Channel(500 * local[1], 3, 0.3, half=1.5, sizes=sizes),
    }
    noise = 600 * wandering(rng, shape, 0.3) * sizes**-0.25 + rng.normal(0, 200, 156)
    base = sizes * (10_000 + 1500 * season() * rng.normal(1, 0.2, (40, 1)) + noise)
    clicks = channels["search"].spend * rng.lognormal(0, 0.1, shape)
    return market(base, channels, population=sizes * 1e5, search_clicks=clicks)


def drifting(rng) -> Market:
    """Demand wanders and the budget grows, and neither has a column."""
    growth = np.linspace(0.6, 1.4, 156)
    channels = {
        "tv": Channel(rng.gamma(3, 2500, 156) * growth, 1.2, 0.5),
        "search": Channel(rng.gamma(6, 800, 156) * growth, 3),
    }
    base = 80_000 + np.cumsum(rng.normal(100, 900, 156)) + 2000 * wandering(rng, 156, 0.5)
    return market(base, channels)


def many_controls(rng) -> Market:
    """Of fifty other columns, three move both revenue and spend."""
    others = wandering(rng, (50, 130), 0.4)
    others[25:] = others[25:] > 1.2
    pushed = np.exp(0.25 * others[0] + 0.5 * others[30]), np.exp(0.2 * others[1])
    channels = {
        "tv": Channel(rng.gamma(4, 2000, 130) * pushed[0], 1.2, 0.4),
        "search": Channel(rng.gamma(8, 600, 130) * pushed[1], 3),
    }
    base = 80_000 + [3000, 2000, 8000] @ others[[0, 1, 30]] + rng.normal(0, 2500, 130)
    return market(base, channels, **{f"x{index}": x for index, x in enumerate(others)})


def shopping_days(rng) -> Market:
    """Daily rows. Demand and search both jump on Fridays, on 11 November and before Christmas."""
    days = pl.Series(START + DAY * np.arange(1095)).dt
    month, day, friday = days.month().to_numpy(), days.day().to_numpy(), days.weekday() == 5
    rush = 3.0 * ((month == 11) & (day == 11)) + ((month == 12) & (day > 14) & (day < 24))
    rush += 0.3 * friday.to_numpy()
    channels = {
        "tv": Channel(rng.gamma(2, 600, 1095), 2.5, 0.85),
        "search": Channel(rng.gamma(15, 60, 1095) * (1 + rush), 1),
    }
    return market(15_000 * (1 + 0.6 * rush) + rng.normal(0, 900, 1095), channels, step=1)


def mild_peaks(rng) -> Market:
    """Six weeks a year lift demand by about twice the noise, and search by four fifths."""
    peak = (
        pl.Series(START + 7 * DAY * np.arange(156))
        .dt.week()
        .is_in([6, 18, 24, 36, 47, 50])
        .to_numpy()
    )
    channels = {
        "tv": Channel(rng.gamma(4, 2000, 156), 2.5, 0.5),
        "search": Channel(rng.gamma(12, 500, 156) * (1 + 0.8 * peak), 1),
    }
    return market(80_000 + 6000 * peak + rng.normal(0, 2500, 156), channels)


def wild_weeks(rng) -> Market:
    """Noise has heavy tails and grows with a strong season, and four weeks have a sale."""
    level = 80_000 * np.exp(0.4 * season())
    channels = {
        "tv": Channel(rng.gamma(3, 2500, 156) * level / 80_000, 2.5, 0.5),
        "search": Channel(rng.gamma(6, 800, 156) * level / 80_000, 1.2),
    }
    sale = 30_000 * np.isin(np.arange(156), rng.choice(156, 4))
    return market(level * (1 + 0.02 * rng.standard_t(3, 156)) + sale, channels)


def unlike_regions(rng) -> Market:
    """Each of twelve regions has returns of its own, which differ by about a third."""
    sizes, shape = rng.lognormal(0, 0.7, (12, 1)), (12, 156)
    channels = {
        "tv": Channel(
            sizes * rng.gamma(3, 300, shape), 3, 0.5, strengths=rng.lognormal(0, 0.3, (12, 1))
        ),
        "search": Channel(
            sizes * rng.gamma(5, 150, shape), 1.5, strengths=rng.lognormal(0, 0.3, (12, 1))
        ),
    }
    return market(sizes * (10_000 + 1000 * season() + rng.normal(0, 500, shape)), channels)


def one_year(rng) -> Market:
    channels = {
        "tv": Channel(rng.gamma(3, 2500, 52), 3, 0.4),
        "search": Channel(rng.gamma(6, 800, 52) * (1 + 0.3 * season(52)), 1.2),
    }
    return market(80_000 + 8000 * season(52) + rng.normal(0, 2500, 52), channels)


def moving_holiday(rng) -> Market:
    """Demand and search jump in the three weeks before the Spring Festival. No column says so."""
    festivals = np.array(["2021-02-12", "2022-02-01", "2023-01-22"], "datetime64[D]")
    ahead = (festivals[:, None] - (START + 7 * DAY * np.arange(156))).astype(int)
    peak = ((ahead > 0) & (ahead <= 21)).any(axis=0)
    channels = {
        "tv": Channel(rng.gamma(3, 2500, 156), 3, 0.6),
        "search": Channel(rng.gamma(12, 500, 156) * (1 + peak), 1),
    }
    return market(80_000 + 40_000 * peak + rng.normal(0, 2500, 156), channels)


def planned(rng, mean: float, periods: int = 156) -> np.ndarray:
    """Spend that a planner moves slowly, which tells far less than spend that jumps about."""
    return mean * np.exp(0.4 * wandering(rng, periods, 0.7) - 0.08)


def planned_market(rng, level: np.ndarray | float = 1.0, others=None, **changed: Channel) -> Market:
    """Three planned channels, less or more the `changed` ones, and noise of 3% of revenue."""
    channels = {
        "tv": Channel(30_000 * flights(rng), 1.2, 0.5, half=4),
        "video": Channel(planned(rng, 9000), 3, 0.2, half=2),
        "mail": Channel(planned(rng, 7000), 0.8, 0.3, half=2),
    }
    noise = 0.035 * wandering(rng, 156, 0.3)
    base = 200_000 * level * (1 + 0.07 * season() + noise)
    return market(base, channels | changed, **others or {})


def late_peak(rng) -> Market:
    """Television is the best channel, and does most two weeks after it runs."""
    tv = Channel(30_000 * flights(rng), 4, 0.3, half=4, starts=(0.05, 0.25, 0.4, 0.3))
    return planned_market(rng, tv=tv)


def monthly_invoices(rng) -> Market:
    """Television is the best channel, and is booked in the first week of the next month."""
    aired = 30_000 * flights(rng)
    month = (START + 7 * DAY * np.arange(156)).astype("datetime64[M]").astype(int)
    booked = np.zeros(156)
    booked[1:][np.diff(month) > 0] = np.bincount(month - month[0], aired)[:-1]
    return planned_market(rng, tv=Channel(aired, 4, 0.3, half=4, booked=booked))


def wearing_out(rng) -> Market:
    """Video loses three quarters of its effect, at a steady rate."""
    strengths = np.geomspace(1, 0.25, 156)
    video = Channel(planned(rng, 14_000), 2.5, 0.2, half=2, strengths=strengths)
    return planned_market(rng, video=video, mail=Channel(planned(rng, 7000), 2.5, 0.3, half=2))


def growing_brand(rng) -> Market:
    """The base grows fourfold, every effect with it, and so does the budget for mail."""
    size = np.geomspace(0.45, 1.8, 156)
    return planned_market(
        rng,
        size,
        tv=Channel(30_000 * flights(rng), 1.2, 0.5, half=4, strengths=size),
        video=Channel(planned(rng, 9000), 3, 0.2, half=2, strengths=size),
        mail=Channel(planned(rng, 7000) * size, 0.8, 0.3, half=2, strengths=size),
    )


def promotions(rng) -> Market:
    """A promotion borrows half of its sales from the next week, and mail announces each."""
    on = 1.0 * (rng.random(156) < 0.15)
    mail = Channel(planned(rng, 5000) * (1 + 2 * on), 0.8, 0.3, half=2)
    level = 1 + 0.2 * on - 0.1 * np.roll(on, 1)
    return planned_market(rng, level, {"promotion": on}, mail=mail)


def following_demand(rng, name: str = "retargeting") -> Market:
    """A poor channel's bill rises with a demand that no column records."""
    demand = wandering(rng, 156, 0.5)
    spend = 5000 * np.exp(0.25 * demand + rng.normal(0, 0.1, 156))
    return planned_market(rng, 1 + 0.05 * demand, **{name: Channel(spend, 0.6, half=2)})


def following_unnamed(rng) -> Market:
    """The same, under a name that does not give it away."""
    return following_demand(rng, "channel4")


def following_tested(rng) -> Market:
    """The same again, with a holdout test whose standard error is 0.4 of a return."""
    found = following_unnamed(rng)
    spend = found.channels["channel4"].spend.mean()
    lost = found.channels["channel4"].kept_up(spend)[0] + rng.normal(0, 0.4 * spend)
    found.known["lift"] = {"channel4": (-spend, -lost, 0.4 * spend)}
    return found


MARKETS: list[Callable[[np.random.Generator], Market]] = [
    *(straight, diminishing, s_curves, flighted, correlated, no_effect, ten_channels, one_year),
    *(forty_regions, unlike_regions, drifting, many_controls, shopping_days, mild_peaks),
    *(wild_weeks, moving_holiday),
    *(planned_market, late_peak, monthly_invoices, wearing_out, growing_brand, promotions),
    *(following_demand, following_unnamed, following_tested),
]
