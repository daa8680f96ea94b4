"""A Cholesky factor of the Hessian of the terms in play, updated as terms come and go."""

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Floats, Integers, Mask
from fitline.solvers.datafit import Datafit

# The least ridge on the factor, relative to a term's variance. It only shapes the steps, never the
# answer. Along an exact alias the step becomes so long that it ends where some term reaches zero,
# which is the exchange that a singular active set calls for.
FLOOR = 1e-13


class ActiveCholesky:
    """Upper triangular R with RᵀR = Hessian[terms, terms] + diag(ridge[terms])."""

    def __init__(self, datafit: Datafit, ridge: Floats, terms: Integers) -> None:
        self.datafit, self.ridge = datafit, ridge
        self._floor = FLOOR / 1000 if ridge.all() else FLOOR  # a true ridge does the same job
        self.terms = terms[:0]
        self._store = np.zeros((0, 0), order="F")
        self.add(terms)

    def add(self, terms: Integers) -> None:
        if not len(terms):
            return
        old, joined = len(self.terms), np.concatenate([self.terms, terms])
        block = self.datafit.block(joined, terms)
        beside = self._substituted(block[:old], transposed=True)
        corner = block[old:] - beside.T @ beside
        corner.flat[:: len(terms) + 1] += self._diagonal(terms)
        corner, failed = lapack.dpotrf(corner)
        if failed:  # rounding error outweighed the floor
            self._floor *= 100
            self.terms = terms[:0]
            self.add(joined)
            return
        if len(joined) > len(self._store):
            size = min(len(joined) * 5 // 4 + 16, self.datafit.width)
            self._store, before = np.zeros((size, size), order="F"), self._store
            self._store[:old, :old] = before[:old, :old]
        self._store[:old, old : len(joined)] = beside
        self._store[old : len(joined), old : len(joined)] = corner
        self.terms = joined

    def remove(self, leaving: Mask) -> None:
        """Delete columns, then fold the deleted rows back into the triangle."""
        kept, first = np.flatnonzero(~leaving), int(leaving.argmax())
        later = kept[first:]
        if len(later):
            columns = self._store.T[later]
            spare = columns.take(np.flatnonzero(leaving), axis=1).T
            corner = columns.take(later, axis=1).T
            corner = lapack.dtpqrt(0, min(8, len(later)), corner, spare, overwrite_a=True)[0]
            self._store[:first, first : len(kept)] = columns[:, :first].T
            self._store[first : len(kept), first : len(kept)] = corner
        self.terms = self.terms[kept]

    def refactor(self, root: Floats) -> None:
        """Take R from a root of the Hessian, by QR, which resolves far flatter directions."""
        self._floor = FLOOR**2
        stacked = np.vstack([root[:, self.terms], np.diag(np.sqrt(self._diagonal(self.terms)))])
        self._store = np.asfortranarray(np.linalg.qr(stacked, mode="r"))

    def solve(self, values: Floats) -> Floats:
        """(RᵀR)⁻¹ values."""
        return self._substituted(self._substituted(values, transposed=True))

    def edf(self) -> float:
        """The trace of the hat matrix: terms count less when shrunk, and an alias not at all."""
        inverse = self._substituted(np.eye(len(self.terms)))
        return float(len(self.terms) - self._diagonal(self.terms) @ (inverse**2).sum(axis=1))

    def independence(self) -> float:
        """The least share of a term's variance that the terms before it leave unexplained."""
        pivots = self._store.diagonal()[: len(self.terms)]
        return float((pivots**2 / self.datafit.variance[self.terms]).min(initial=1))

    def _diagonal(self, terms: Integers) -> Floats:
        return np.maximum(self.ridge[terms], self._floor * self.datafit.variance[terms])

    def _substituted(self, values: Floats, *, transposed: bool = False) -> Floats:
        """R⁻¹ values, or R⁻ᵀ values."""
        if not len(values):
            return values
        # Leading columns of a Fortran array are contiguous, so LAPACK reads them in place.
        factor = self._store[:, : len(values)]
        return lapack.dtrtrs(factor, values, trans=transposed)[0]  # type: ignore[no-any-return]
