"""Factorisations that keep columns in their order, and skip those that earlier ones explain.

Each gives F, one row a column and one column a kept column, such that X F is orthonormal.
The row of a skipped column is zero.
"""

import numpy as np

from fitline.arrays import Floats, Integers

EPSILON = float(np.finfo(np.float64).eps)
PANEL = 64  # columns that LAPACK factors at once
GRAM_NOISE = 1e-11  # a squared pivot below this is rounding error in a unit-diagonal Gram matrix


def from_gram(gram: Floats) -> tuple[Floats, Integers]:
    """F and the kept columns, by recursive Cholesky on a Gram matrix scaled to unit diagonal."""
    size = len(gram)
    if size == 0 or gram.diagonal().max() <= GRAM_NOISE:
        return np.zeros((size, 0)), np.arange(0)
    if size <= PANEL:
        try:
            root = np.linalg.cholesky(gram, upper=True)
            if root.diagonal().min() ** 2 > GRAM_NOISE:
                return np.linalg.inv(root), np.arange(size)
        except np.linalg.LinAlgError:
            pass  # some column is explained; halving finds it
    half = size // 2
    first, first_kept = from_gram(gram[:half, :half])
    link = first.T @ gram[:half, half:]
    second, second_kept = from_gram(gram[half:, half:] - link.T @ link)
    rank = len(first_kept)
    factor = np.zeros((size, rank + len(second_kept)))
    factor[:half, :rank], factor[half:, rank:] = first, second
    factor[:half, rank:] = -first @ (link @ second)
    return factor, np.concatenate([first_kept, half + second_kept])


def from_root(root: Floats, floor: Floats, magnitude: Floats) -> tuple[Floats, Integers, Floats]:
    """F, the kept columns and Q = root F, for any `root` whose Gram matrix is the columns'.

    A column is skipped if less than its `floor` is left of it, or if what is left could be the
    rounding of the stored values, whose uncentred norms are `magnitude`.
    """
    floor = floor.copy()
    while True:
        basis, kept = _orthogonalised(root, np.maximum(floor, 4 * EPSILON * magnitude))
        factor = np.zeros((root.shape[1], len(kept)))
        factor[kept] = np.linalg.inv(np.triu(basis.T @ root[:, kept]))
        noise = np.flatnonzero(4 * EPSILON * (magnitude @ np.abs(factor)) > 1)
        if not noise.size:
            return factor, kept, basis
        floor[kept[noise[0]]] = np.inf


def _orthogonalised(root: Floats, floor: Floats) -> tuple[Floats, Integers]:
    height, width = root.shape
    basis = np.empty((height, min(height, width)), order="F")
    kept: list[int] = []
    for start in range(0, width, PANEL):
        columns = np.arange(start, min(start + PANEL, width))
        panel = root[:, columns]
        while len(columns) and len(kept) < height:
            done = basis[:, : len(kept)]
            for _ in range(2):  # once leaves a nearly explained column far from orthogonal
                panel = panel - done @ (done.T @ panel)
            alive = np.linalg.norm(panel, axis=0) > floor[columns]
            columns, panel = columns[alive], panel[:, alive]
            if not len(columns):
                break
            fresh, triangle = np.linalg.qr(panel[:, : height - len(kept)])
            sound = np.abs(triangle.diagonal()) > floor[columns[: len(triangle)]]
            sound[0] = True
            good = len(sound) if sound.all() else int(sound.argmin())
            fresh = fresh[:, :good] - done @ (done.T @ fresh[:, :good])
            basis[:, len(kept) : len(kept) + good] = np.linalg.qr(fresh)[0] if kept else fresh
            kept += columns[:good].tolist()
            columns, panel = columns[good:], panel[:, good:]
    return basis[:, : len(kept)], np.array(kept, np.int64)
