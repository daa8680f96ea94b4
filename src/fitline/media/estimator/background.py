"""All that is not a channel's effect: the baseline, with its shrinkage, and the noise."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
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
REGIONAL_START = 0.1  # a first guess at the variance of a region's own effect, over the noise's


@dataclass(frozen=True, eq=False)
class Background:
    """The target, the baseline's columns, and what has been learnt so far of their sizes and noise.

    Arrays are (…, regions, periods), for a region of average size.
    """

    y: Floats  # less each region's centre, so that an exact fit keeps its digits
    centres: Floats
    columns: Floats  # the regions' levels, the baseline, and any of `with_regional`
    groups: Sequence[PriorGroup]
    variances: Floats
    noise: Noise
    shares: Floats | None = None  # (channels, regions): of each channel's effect

    @classmethod
    def of(
        cls, y: Floats, columns: Floats, groups: Sequence[PriorGroup], noise: Noise
    ) -> "Background":
        """`columns` are centred, and of a size near 1."""
        regions = len(y)
        levels = np.broadcast_to(np.eye(regions)[:, :, None], (regions, *y.shape))
        groups = [PriorGroup(at + regions, kind) for at, kind in groups]
        variances = np.full(regions + len(columns), FREE)
        for at, kind in groups:
            variances[at] = FREE if kind == "free" else 1
        centres = np.sum(y * noise.given, axis=1) / np.maximum(noise.given.sum(axis=1), 1e-300)
        columns = np.concatenate([levels, columns])
        return cls(y - centres[:, None], centres, columns, groups, variances, noise)

    def with_regional(self, curves: Floats, sizes: Floats) -> "Background":
        """With a column for each channel and region, by which that region's return differs.

        The differences cancel over the regions, so that a channel's coefficient stays its return.
        """
        regions, count = len(self.y), len(curves) * len(self.y)
        shares = np.sum(curves * sizes, axis=2)
        shares /= shares.sum(axis=1, keepdims=True)
        own = (np.eye(regions) - shares[..., None])[..., None] * curves[:, None]
        fixed = len(self.columns) - count * (self.shares is not None)
        new = replace(self, columns=np.concatenate([self.columns[:fixed], *own]), shares=shares)
        if self.shares is not None:
            return new
        members = fixed + np.arange(count).reshape(-1, regions)
        groups = [*self.groups, *(PriorGroup(at, "alike") for at in members)]
        start = REGIONAL_START / np.mean(curves**2, axis=(1, 2)).repeat(regions)
        return replace(new, groups=groups, variances=np.append(self.variances, start))

    def learnt(self, curves: Floats, passes: int, random: np.random.Generator) -> "Background":
        """The background learnt again beside each channel's curve, whose coefficient is free."""
        sizes = np.sqrt(np.mean(curves**2, axis=(1, 2), keepdims=True))
        columns = np.concatenate([self.columns, curves / np.where(sizes, sizes, 1), self.y[None]])
        variances, noise = np.append(self.variances, [FREE] * len(curves)), self.noise
        for _pass in range(passes):
            white = noise.whiten(columns)
            cross = white @ white.T
            variances = learn_variances(cross, noise.rows, self.groups, variances, STEPS)
            mean, root, spread = posterior(cross, noise.rows, variances)
            draws = mean + spread**0.5 * random.standard_normal((NOISE_DRAWS, len(mean))) @ root
            fitted = np.tensordot(draws, columns[:-1], 1)
            noise = noise.learnt(self.y - fitted, fitted.mean(axis=0) + self.centres[:, None])
        return replace(self, variances=variances[: len(self.columns)], noise=noise)


class Adjustment:
    """Takes a background out of the target and of other columns."""

    def __init__(self, background: Background) -> None:
        self.background, noise = background, background.noise
        white = noise.whiten(background.columns)
        self._root = inverse_root(white @ white.T, background.variances)
        self._basis, self._y = self._root @ white, noise.whiten(background.y)
        self.df = noise.rows - int(np.sum(background.variances >= FREE))
        self.edf = float(np.sum(self._basis**2))

    def beside(self, curves: Floats) -> "Adjustment":
        """One that also takes these out, unshrunk. The baseline's coefficients ignore them."""
        white = self.background.noise.whiten(curves)
        left = white - white @ self._basis.T @ self._basis
        ridge = np.diag(1e-9 * np.vecdot(white, white) + 1e-300)  # for curves that repeat others
        wider = copy(self)
        own = np.linalg.solve(np.linalg.cholesky(left @ white.T + ridge), left)
        wider._basis, wider.df = np.vstack([self._basis, own]), max(self.df - len(own), 1)
        return wider

    @property
    def squares(self) -> float:
        """The sum of squares that is left of the target."""
        whole = float(self._y @ self._y)
        return float(max(whole - np.sum((self._basis @ self._y) ** 2), 1e-9 * whole, 1e-300))

    def evidence(self, columns: Floats) -> Floats:
        """Twice what each column alone would add to the log likelihood, with a positive effect."""
        white = self.background.noise.whiten(columns)
        taken, whole = white @ self._basis.T, np.vecdot(white, white)
        own = np.maximum(whole - np.vecdot(taken, taken), 1e-9 * whole + 1e-300)
        overlap = np.maximum(white @ self._y - taken @ (self._basis @ self._y), 0)
        return np.asarray(-self.df * np.log(np.maximum(1 - overlap**2 / own / self.squares, 1e-9)))

    def cross(self, columns: Floats) -> tuple[Floats, Floats]:
        """The cross-products of these columns, with the target last; and what was taken out."""
        white = np.vstack([self.background.noise.whiten(columns), self._y])
        taken = white @ self._basis.T
        return white @ white.T - taken @ taken.T, taken[:, : len(self._root)]

    def coefficients(self, taken: Floats | float, shocks: Floats | float) -> Floats:
        """The baseline's coefficients, given what the channels have `taken`, and `shocks`."""
        effects = self._basis[: len(self._root)] @ self._y
        found: Floats = np.atleast_2d(effects - taken + shocks) @ self._root
        found[:, : len(self.background.y)] += self.background.centres
        return found
