"""All that is not a channel's effect: the baseline, with its shrinkage, and the noise."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.media.estimator.by_region import BaselineColumns, WhitenedColumns
from fitline.media.estimator.noise import Noise
from fitline.solvers.marginal_likelihood import (
    FREE,
    PriorGroup,
    inverse_root,
    learn_variances,
    posterior,
)

STEPS = 4  # updates of the variances in a pass
NOISE_DRAWS = 16  # of the errors, from which the noise is learnt in a pass
CACHED_VALUES = 100_000  # that are worked on at a time, to stay in the processor's cache
REGIONAL_START = 0.1  # a first guess at the variance of a region's own effect, over the noise's


@dataclass(frozen=True, eq=False)
class Background:
    """The target, the baseline's columns, and what has been learnt so far of their sizes and noise.

    Arrays are (…, regions, periods), for a region of average size.
    """

    y: Floats  # less each region's centre, so that an exact fit keeps its digits
    centres: Floats
    baseline: BaselineColumns  # the regions' levels, and the baseline's terms
    columns: BaselineColumns  # those, and any of `with_regional`
    groups: Sequence[PriorGroup]
    variances: Floats
    noise: Noise
    shares: Floats | None = None  # (channels, regions): of each channel's effect

    @classmethod
    def of(
        cls, y: Floats, columns: Floats, groups: Sequence[PriorGroup], noise: Noise
    ) -> "Background":
        """`columns` are of a size near 1."""
        regions = len(y)
        groups = [PriorGroup(at + regions, kind) for at, kind in groups]
        variances = np.full(regions + len(columns), FREE)
        for at, kind in groups:
            variances[at] = FREE if kind == "free" else 1
        centres = np.sum(y * noise.given, axis=1) / np.maximum(noise.given.sum(axis=1), 1e-300)
        baseline = BaselineColumns.of(columns)
        return cls(y - centres[:, None], centres, baseline, baseline, groups, variances, noise)

    def with_regional(self, curves: Floats, sizes: Floats) -> "Background":
        """With a column for each channel and region, by which that region's return differs.

        The differences cancel over the regions, so that a channel's coefficient stays its return.
        """
        regions, count = len(self.y), len(curves) * len(self.y)
        shares = np.sum(curves * sizes, axis=2)
        shares /= shares.sum(axis=1, keepdims=True)
        weights = np.einsum(
            "cd,crs->crds", np.eye(len(curves)), np.eye(regions) - shares[..., None]
        )
        columns = self.baseline.with_local(curves, weights.reshape(count, count))
        new = replace(self, columns=columns, shares=shares)
        if self.shares is not None:
            return new
        members = len(self.variances) + np.arange(count).reshape(-1, regions)
        groups = [*self.groups, *(PriorGroup(at, "alike") for at in members)]
        start = REGIONAL_START / np.mean(curves**2, axis=(1, 2)).repeat(regions)
        return replace(new, groups=groups, variances=np.append(self.variances, start))

    def learnt(self, curves: Floats, passes: int, random: np.random.Generator) -> "Background":
        """The background learnt again beside each channel's curve, whose coefficient is free."""
        sizes = np.sqrt(np.mean(curves**2, axis=(1, 2), keepdims=True))
        others = np.concatenate([curves / np.where(sizes, sizes, 1), self.y[None]])
        variances, noise = np.append(self.variances, [FREE] * len(curves)), self.noise
        count = len(self.variances)
        for _pass in range(passes):
            columns, white = WhitenedColumns(self.columns, noise), noise.whiten(others)
            between = columns.times(white)
            cross = np.block([[columns.gram, between.T], [between, white @ white.T]])
            variances = learn_variances(cross, noise.rows, self.groups, variances, STEPS)
            mean, root, spread = posterior(cross, noise.rows, variances)
            draws = mean + spread**0.5 * random.standard_normal((NOISE_DRAWS, len(mean))) @ root
            fitted = self.columns.combined(draws[:, :count])
            fitted += np.tensordot(draws[:, count:], others[:-1], 1)
            noise = noise.learnt(self.y - fitted, fitted.mean(axis=0) + self.centres[:, None])
        return replace(self, variances=variances[:count], noise=noise)


class Adjustment:
    """Takes a background out of the target and of other columns."""

    def __init__(self, background: Background) -> None:
        self.background, noise = background, background.noise
        self._columns = WhitenedColumns(background.columns, noise)
        self._root = inverse_root(self._columns.gram, background.variances)
        # For each set of curves that is taken out too: they, what was taken of them, and a root.
        self._curves: list[tuple[Floats, Floats, Floats]] = []
        self._y = noise.whiten(background.y[None])
        self._y_taken = self._taken(self._y)[0]
        self.df = noise.rows - int(np.sum(background.variances >= FREE))

    @property
    def edf(self) -> float:
        """The degrees of freedom that the background spends."""
        return float(np.sum(self._root @ self._columns.gram * self._root))

    def _taken(self, white: Floats) -> Floats:
        """The coordinates of whitened values on an orthonormal basis of all that is taken out."""
        taken = self._columns.times(white) @ self._root.T
        for curves, of_curves, root in self._curves:
            taken = np.hstack([taken, (white @ curves.T - taken @ of_curves.T) @ root.T])
        return taken

    def beside(self, curves: Floats) -> "Adjustment":
        """One that also takes these out, unshrunk. The baseline's coefficients ignore them."""
        white = self.background.noise.whiten(curves)
        taken = self._taken(white)
        ridge = np.diag(1e-9 * np.vecdot(white, white) + 1e-300)  # for curves that repeat others
        root = np.linalg.inv(np.linalg.cholesky(white @ white.T - taken @ taken.T + ridge))
        wider = copy(self)
        wider._curves, wider.df = [*self._curves, (white, taken, root)], max(self.df - len(root), 1)
        wider._y_taken = wider._taken(self._y)[0]
        return wider

    @property
    def squares(self) -> float:
        """The sum of squares that is left of the target."""
        whole = float(np.sum(self._y**2))
        return float(max(whole - np.sum(self._y_taken**2), 1e-9 * whole, 1e-300))

    def evidence(self, columns: Floats) -> Floats:
        """Twice what each column alone would add to the log likelihood, with a positive effect."""
        white = self.background.noise.whiten(columns)
        taken, whole = self._taken(white), np.vecdot(white, white)
        own = np.maximum(whole - np.vecdot(taken, taken), 1e-9 * whole + 1e-300)
        overlap = np.maximum(white @ self._y[0] - taken @ self._y_taken, 0)
        return np.asarray(-self.df * np.log(np.maximum(1 - overlap**2 / own / self.squares, 1e-9)))

    def cross(self, columns: Floats) -> tuple[Floats, Floats]:
        """The cross-products of these columns, with the target last; and what was taken out."""
        white = np.empty((len(columns) + 1, self._y.size))
        white[-1], step = self._y, CACHED_VALUES // self._y.size + 1
        for at in range(0, len(columns), step):
            white[:-1][at : at + step] = self.background.noise.whiten(columns[at : at + step])
        taken = self._taken(white)
        return white @ white.T - taken @ taken.T, taken[:, : len(self._root)]

    def coefficients(self, taken: Floats | float, shocks: Floats | float) -> Floats:
        """The baseline's coefficients, given what the channels have `taken`, and `shocks`."""
        effects = self._y_taken[: len(self._root)]
        found: Floats = np.atleast_2d(effects - taken + shocks) @ self._root
        found[:, : len(self.background.y)] += self.background.centres
        return found
