"""How a market's errors hang together, and the transform that makes them independent."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Mask

MAX_AR1 = 0.9  # more would take the level out with the noise
FAR = 3.0  # standard deviations. An error k times as large counts as if it were FAR / k
MIN_REGIONS = 1.5  # in the average period, to learn of shocks that all regions share
MAX_POWER = 2.0  # of the expected target, with which the size of errors may grow
REGION_DF = 10  # the weight, in periods, of the guess that a region is as noisy as the others


@dataclass(frozen=True, eq=False)
class Noise:
    """What has been learnt of the errors. Arrays are (…, regions, periods)."""

    given: Floats  # the roots of the rows' own weights; zero where there is no row to fit
    root: Floats  # the same, after noisy regions and far rows have been weighed down
    timed: bool  # whether the periods are in order
    ar1: float = 0.0  # the correlation of each error with the one before
    distances: Floats | None = None  # of each row from the fit, in standard deviations
    shared: float = 0.0  # the variance of a shock to all regions, over that of one to a region

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.given))

    @cached_property
    def load(self) -> Floats:
        """The weight of each period's rows."""
        return np.asarray(np.maximum(np.sum(self.root**2, axis=0), 1e-300))

    @cached_property
    def shock_share(self) -> Floats:
        """How much of each period's weighted sum `whiten` takes for a shock to all regions."""
        return (1 - (1 + self.shared * self.load) ** -0.5) / self.load

    def shocks(self, values: Floats) -> Floats:
        """What each period's values have in common, as (…, periods)."""
        return np.asarray(np.einsum("...rt,rt->...t", values, self.root) * self.shock_share)

    def whiten(self, values: Floats) -> Floats:
        """Prais and Winsten's transform along time, then that of random effects across regions."""
        values = self.along_time(values * self.root)
        if self.shared:
            values -= self.root * self.shocks(values)[..., None, :]
        return values.reshape(*values.shape[:-2], self.root.size)

    def learnt(self, errors: Floats, expected: Floats | None = None) -> "Noise":
        """From draws of the errors, which unlike residuals are not smaller than they should be."""
        seen, root = self.given > 0, self.given
        if expected is not None and (expected[seen] > 0).any():
            root = root / _spread(errors * root, expected, seen)
        if len(root) > 1:
            squares = np.mean((errors * root) ** 2, axis=0).sum(axis=1)
            overall = squares.sum() / seen.sum()
            variances = (squares + REGION_DF * overall) / (seen.sum(axis=1) + REGION_DF)
            root = root * np.sqrt(overall / variances)[:, None]
        typical = np.median(np.abs(errors * root)[:, seen]) / 0.6745  # of a normal's deviation
        distance = np.abs(errors.mean(axis=0) * root) / (typical or 1)
        root = root * (FAR / np.maximum(distance, FAR)) ** 2
        noise = replace(self, root=root, ar1=0.0, distances=distance, shared=0.0)
        errors = errors * root
        if self.timed:
            ar1 = np.sum(errors[..., 1:] * errors[..., :-1]) / (np.sum(errors**2) or 1)
            noise = replace(noise, ar1=float(np.clip(ar1, 0, MAX_AR1)))
        if seen.sum() < MIN_REGIONS * seen.any(axis=0).sum():
            return noise
        errors, load = noise.along_time(errors), noise.load
        common = np.sum(np.sum(errors * root, axis=1) ** 2 / load)
        periods = np.count_nonzero(seen.any(axis=0))
        own = (np.sum(errors**2) - common) / (seen.sum() - periods)
        excess = max(common / periods / max(own, 1e-9 * common) - 1, 0)
        return replace(noise, shared=float(excess * periods / load.sum()))

    def along_time(self, values: Floats) -> Floats:
        """Takes from each value what the one before explains, in place."""
        if self.ar1:
            seen = self.root > 0
            follows = np.zeros(seen.shape, bool)
            follows[:, 1:] = seen[:, 1:] & seen[:, :-1]
            before = values[..., :-1] * (self.ar1 * follows[:, 1:])
            values *= np.where(follows, 1, (1 - self.ar1**2) ** 0.5)
            values[..., 1:] -= before
        return values


def _spread(errors: Floats, expected: Floats, seen: Mask) -> Floats:
    """The size of each row's error, as a power of its expected target, where that clearly holds.

    It does in a business that grows, among small counts, and for promotions, no two being alike.
    """
    logs = np.log(np.maximum(expected / expected[seen].mean(), 0.2))
    x, y = logs[seen] - logs[seen].mean(), np.log(np.mean(errors**2, axis=0)[seen] + 1e-300) / 2
    power, variance = x @ y / (x @ x or 1), y.var() / (x @ x or 1)
    shrunk = float(np.clip(power - 2 * variance / max(power, 1e-9), 0, MAX_POWER))
    return np.asarray(np.exp(logs * shrunk))
