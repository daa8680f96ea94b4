"""Least squares on several sets of dummies D: solves DᵀWD a = DᵀW z for many columns z at once.

The first set, which is the largest, is eliminated exactly. That leaves the Schur complement
S = D₂ᵀWD₂ − Cᵀ W₁⁻¹ C of the later sets, where C holds the weight that each level of the first set
shares with each later level. A small S is inverted. Otherwise conjugate gradients solve it: without
forming S where the levels mix well, since it is then dense and few steps are needed, and with a
sparse factorisation of S where they mix so little that the steps do not end.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations, pairwise

import numpy as np

from fitline.arrays import Floats, Integers, Mask, Sparse
from fitline.data.dataset import slices
from fitline.data.threads import in_threads, workers
from fitline.solvers.conjugate_gradients import Operator, conjugate_gradients
from fitline.solvers.level_graph import connected_groups, rank_bound
from fitline.stats.levels import adding

INVERTED_LEVELS = 500  # in the later sets together
TOLERANCE = 1e-12  # of the residual, as a share of the column's norm
SINGULAR = 1e-11  # an eigenvalue or a diagonal entry of S, as a share of the levels' weights
IMPLICIT_STEPS = 40  # without S; levels that mix well need fewer
EXPLICIT_STEPS = 1_000  # with S, before it is worth factoring
FACTORED_STEPS = 100  # with its factor, which is exact but for the null space
MAX_STEPS = 10_000  # where S is too large to form
CHEAP_PRODUCTS = 30  # forming S may take this many products for each entry of C, without a trial
MAX_ENTRIES = 50_000_000  # of S
THREAD_LEVELS = 10_000  # fewer are not worth a thread
MAX_PROBES = 64  # random vectors, and so the most repeats among the sets that they can find
PROBE_NOISE = 1e-4  # of a probe whose entries are standard normal

Stage = tuple[Operator, Callable[[], Operator], int]  # S times, a preconditioner's maker, the steps


class Absorber:
    """Finds the effects of the levels of several sets on any columns.

    `sets` holds each cell's level in each set, and `totals` each level's weight.
    """

    def __init__(self, sets: Sequence[Integers], weights: Floats, totals: Sequence[Floats]) -> None:
        self.sets, self.weights, self.totals = sets, weights, totals
        self.converged = True
        ends = np.cumsum([0, *map(len, totals[1:])]).tolist()
        self.spans, self.size = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self.later_totals = np.concatenate([np.empty(0), *totals[1:]])
        links = list(in_threads(partial(self._links, index) for index in range(1, len(sets))))
        # For each later set: its part of C, a level of it that each level of the first set meets,
        # and the connected group of each of its levels.
        self.links: list[Sparse] = [link for link, _partners, _groups in links]
        self.partners: list[Integers] = [partners for _link, partners, _groups in links]
        self.groups: list[Integers] = [groups for _link, _partners, groups in links]

    def solve(self, sums: Sequence[Floats], squares: Floats) -> tuple[list[Floats], int]:
        """Each set's effects on each column, and the rank of the dummies.

        `sums` holds Σ w z by level for each set, and `squares` Σ w z² over all rows.
        """
        means, rank = sums[0] / self.totals[0][:, None], len(self.totals[0])
        if not self.size:
            return [means], rank
        right = np.vstack(sums[1:]) - self.all_links.T @ means
        if self.factor is not None:
            later, rank = self.factor @ (self.factor.T @ right), rank + self.factor.shape[1]
        else:
            later, null = self._solved_and_probed(right, squares, int(len(self.links) > 1))
            rank += self.size - self._group_sizes.size - self._more_null(null)
        first = means - self.all_links @ later / self.totals[0][:, None]
        return [first, *(later[span] for span in self.spans)], rank

    @cached_property
    def factor(self) -> Floats | None:
        """F with F Fᵀ a generalised inverse of S, if that is small."""
        if self.size > INVERTED_LEVELS:
            return None
        scale = self.later_totals**-0.5
        values, vectors = np.linalg.eigh(self._matrix.toarray() * scale * scale[:, None])
        kept = values > SINGULAR
        return np.asarray(vectors[:, kept] * scale[:, None] / np.sqrt(values[kept]))

    @cached_property
    def inverse_diagonal(self) -> Floats:
        """One over S's diagonal; zero for a level that the first set explains."""
        diagonal = self.later_totals - self.all_links.power(2).T @ (1 / self.totals[0])
        return 1 / np.where(diagonal > SINGULAR * self.later_totals, diagonal, np.inf)

    def _links(self, index: int) -> tuple[Sparse, Integers, Integers]:
        link = self._shared(0, index)
        partners = link.indices[link.indptr[:-1]]
        starts = np.repeat(partners, np.diff(link.indptr))
        return link, partners, connected_groups(starts, link.indices, link.shape[1])

    def _shared(self, first: int, second: int) -> Sparse:
        """The weight that each level of one set shares with each level of another."""
        from scipy.sparse import coo_array

        shape = len(self.totals[first]), len(self.totals[second])
        return coo_array((self.weights, (self.sets[first], self.sets[second])), shape).tocsr()

    @cached_property
    def all_links(self) -> Sparse:
        """C."""
        from scipy.sparse import hstack

        return hstack(self.links, "csr")

    @cached_property
    def _among_later(self) -> Sparse:
        """D₂ᵀWD₂."""
        from scipy.sparse import block_array, diags_array

        blocks = [[diags_array(total)] * len(self.links) for total in self.totals[1:]]
        for row, column in combinations(range(len(blocks)), 2):
            blocks[row][column] = self._shared(row + 1, column + 1)
            blocks[column][row] = blocks[row][column].T
        return block_array(blocks, format="csr")

    @cached_property
    def _matrix(self) -> Sparse:
        """S."""
        from scipy.sparse import diags_array

        shares = diags_array(1 / self.totals[0]) @ self.all_links
        return self._among_later - self.all_links.T @ shares

    def _times(self, later: Floats) -> Floats:
        """S times the later sets' effects, without forming S."""

        def part(links: Sparse, totals: Floats) -> Floats:
            return np.asarray(links.T @ (links @ later / totals[:, None]))

        parts = in_threads(partial(part, *run) for run in self._runs)
        return np.asarray(self._among_later @ later - sum(parts))

    @cached_property
    def _runs(self) -> list[tuple[Sparse, Floats]]:
        """C and W₁, cut for the threads."""
        totals = self.totals[0]
        size = max(-(-len(totals) // workers()), THREAD_LEVELS)
        return [(self.all_links[run], totals[run]) for run in slices(len(totals), size)]

    def _stages(self) -> list[Stage]:
        """What to try in turn, from what costs least to set up."""

        def jacobi() -> Operator:
            return partial(np.multiply, self.inverse_diagonal[:, None])

        def explicit(later: Floats) -> Floats:
            return np.asarray(self._matrix @ later)

        met = np.array([np.diff(link.indptr) for link in self.links], float)
        products, sizes = met @ met.T, [link.shape[1] for link in self.links]
        entries = np.minimum(products, np.outer(sizes, sizes)).sum()
        if entries > MAX_ENTRIES:
            return [(self._times, jacobi, MAX_STEPS)]
        stages: list[Stage] = [
            (explicit, jacobi, EXPLICIT_STEPS),
            (explicit, self._factored, FACTORED_STEPS),
        ]
        is_cheap = entries <= met.sum() and products.sum() <= CHEAP_PRODUCTS * met.sum()
        return stages if is_cheap else [(self._times, jacobi, IMPLICIT_STEPS), *stages]

    def _factored(self) -> Operator:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import splu

        definite = (self._matrix + diags_array(SINGULAR * self.later_totals)).tocsc()
        options = {"SymmetricMode": True}
        solve: Operator = splu(
            definite, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options
        ).solve
        return solve

    def _solved(self, right: Floats, squares: Floats) -> Floats:
        """The u with S u = `right`, for columns with these sums of squares."""

        def is_unsolved(residual: Floats) -> Mask:
            return self.inverse_diagonal @ residual**2 > TOLERANCE**2 * squares

        later = np.zeros(right.shape)
        for times, preconditioner, steps in self._stages():
            residual = self._centred(right - times(later) if later.any() else right)
            step, done = conjugate_gradients(
                partial(self._centred_image, times), preconditioner(), residual, is_unsolved, steps
            )
            later += step
            if done:
                return later
        self.converged = False
        return later

    def _centred_image(self, times: Operator, later: Floats) -> Floats:
        """S times `later`, less the rounding error in S's null space, which no step removes."""
        return self._centred(times(later))

    @cached_property
    def _membership(self) -> Sparse:
        """(levels, groups): a later set's connected groups. Each is a null vector of S."""
        from scipy.sparse import block_diag

        return block_diag([adding(g, g.max() + 1).T for g in self.groups], format="csr")

    @cached_property
    def _group_sizes(self) -> Floats:
        return np.asarray(self._membership.sum(axis=0))

    def _centred(self, later: Floats) -> Floats:
        means = self._membership.T @ later / self._group_sizes[:, None]
        return np.asarray(later - self._membership @ means)

    def _solved_and_probed(self, right: Floats, squares: Floats, probes: int) -> tuple[Floats, int]:
        """The solution, and how many null vectors so many probes find beside the groups'.

        A random v less the solution of S u = S v lies in the null space.
        """
        random = np.random.default_rng(0).normal(size=(self.size, probes))
        images = self._times(random)
        squares = np.append(squares, self.later_totals @ random**2)
        later, back = np.hsplit(self._solved(np.hstack([right, images]), squares), [right.shape[1]])
        sizes = np.linalg.svdvals(self._centred(random - back))
        return later, int(np.sum(sizes > PROBE_NOISE))

    def _more_null(self, found: int) -> int:
        """How often three or more sets repeat each other, as age, year and person do."""
        if not found:
            return 0
        least = len(self.totals[0]) + self.size - self._group_sizes.size - rank_bound(self.sets)
        for probes in (least + 2, MAX_PROBES) if least + 2 <= MAX_PROBES else ():
            found = self._solved_and_probed(np.empty((self.size, 0)), np.empty(0), probes)[1]
            if found < probes:
                break
        return max(found, least)
