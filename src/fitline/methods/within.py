"""The rows of a panel, each with its levels' codes, and the same rows less their effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.dataset import Blocks, slices
from fitline.data.derived_rows import DerivedRows, can_hold
from fitline.data.devices import to_host
from fitline.data.threads import add, in_threads
from fitline.design.absorbed import LevelIndex
from fitline.design.block import Block
from fitline.design.column_map import ColumnMap
from fitline.design.design import array_design
from fitline.inference.cluster_sums import CodedSums
from fitline.inference.effect_leverage import EffectLeverage
from fitline.inference.scores import MIN_PIECE_ROWS, PIECE_CELLS
from fitline.io.batch import Levels
from fitline.methods.problem import FirstPass
from fitline.stats.levels import adding

UNMERGED_CELLS = 2**23  # repeats of a cell are added up once they are this many, and half of all
RUN_ROWS = 2**15  # demeaned at once, so that the work on them stays in the cache


@dataclass(frozen=True)
class HeldBlocks:
    """The blocks of a pass, until there are too many to hold."""

    blocks: list[Block] | None
    cells: int = 0

    @classmethod
    def of(cls, block: Block) -> "HeldBlocks":
        return cls([block], len(block) * (block.x.shape[1] + len(block.groups) + 6))

    def __add__(self, other: "HeldBlocks") -> "HeldBlocks":
        cells = self.cells + other.cells
        if self.blocks is None or other.blocks is None or not can_hold(cells):
            return HeldBlocks(None, cells)
        return HeldBlocks(self.blocks + other.blocks, cells)


class PanelPiece(NamedTuple):
    """Some rows of a panel."""

    values: Floats  # the terms and, last, the target, less a value near their means
    weights: Floats | None
    codes: Integers  # (indices, rows)
    where: range | Integers


@dataclass(frozen=True, eq=False)
class Coder:
    """Turns blocks into pieces. A category among the terms is written out as columns."""

    column_map: ColumnMap
    origin: Floats
    indices: Sequence[LevelIndex]  # the sets of effects, and then any other way of clustering

    def pieces(self, block: Block) -> list[PanelPiece]:
        return list(
            map(self._piece, block.pieces(max(PIECE_CELLS // len(self.origin), MIN_PIECE_ROWS)))
        )

    def _piece(self, block: Block) -> PanelPiece:
        assert block.absorbed
        values, dense = np.zeros((len(block), len(self.origin))), self.column_map.dense
        np.subtract(to_host(block.x), self.origin[:dense], out=values[:, :dense])
        np.subtract(to_host(block.y), self.origin[-1], out=values[:, -1])
        if block.groups:
            values[:, dense:-1] = self.column_map.sparse(block).toarray()
        codes = np.array([index.codes(block.absorbed) for index in self.indices])
        return PanelPiece(values, block.weights, codes, block.where)


PanelRows = DerivedRows[PanelPiece]


def panel_rows(first: FirstPass, coder: Coder, held: HeldBlocks | None) -> PanelRows:
    """From the blocks that the first pass held, if it could, which are given up one by one."""
    rows, blocks = first.problem.rows, held and held.blocks
    if not blocks or not can_hold(first.stats.count * len(coder.origin)):
        return DerivedRows(rows, rows.design, coder.pieces)
    tasks = (partial(coder.pieces, blocks.pop(0)) for _block in range(len(blocks)))
    return DerivedRows(rows, rows.design, coder.pieces, reduce(add, in_threads(tasks)))


def level_sums(sizes: Sequence[int], piece: PanelPiece) -> tuple[Any, ...]:
    """The cells, Σ w z² of each column, and its Σ w z by level for each set."""
    values, weights = piece.values, piece.weights
    squares = np.einsum("ij,ij->j", values, values if weights is None else (values.T * weights).T)
    sets = zip(piece.codes, sizes, strict=False)
    amounts = np.ones((2, len(values)))  # each row is a cell: its count, and its weight
    if weights is not None:
        amounts[1] = weights
    cells = CodedSums([(piece.codes, amounts.T)], 2 * UNMERGED_CELLS)
    return cells, squares, *(adding(c, size, weights) @ values for c, size in sets)


def _runs(piece: PanelPiece) -> Iterator[PanelPiece]:
    values, weights, codes, where = piece
    for run in slices(len(values), RUN_ROWS):
        own = None if weights is None else weights[run]
        yield PanelPiece(values[run], own, codes[:, run], where[run])


@dataclass(frozen=True, eq=False)
class Demeaner:
    """Turns a piece into a block of what the effects leave. It is sent to workers."""

    means: list[Floats]  # for each set, its levels' effects on each column
    explained: tuple[int, ...] = ()  # terms of which only rounding error is left
    # For robust standard errors:
    lone: Sequence[Mask] = ()  # for each set, the levels whose rows are set aside
    clusters: Sequence[tuple[int, Any]] = ()  # by way: its row of the codes, and its keys
    leverage: EffectLeverage | None = None

    def rows(self, rows: PanelRows) -> Blocks:
        """The demeaned rows, for the solver and the estimators."""
        design = array_design(self.means[0].shape[1] - 1, False, False, False)
        return DerivedRows(DerivedRows(rows, design, _runs), design, self._blocks)

    def _blocks(self, piece: PanelPiece) -> list[Block]:
        values, codes = piece.values - self.means[0].take(piece.codes[0], axis=0), piece.codes
        for means, levels in zip(self.means[1:], codes[1:], strict=False):
            values -= means.take(levels, axis=0)
        values[:, self.explained] = 0
        ways = [Levels(codes[row], keys, keys) for row, keys in self.clusters]
        first, second, *_rest = [*ways, None, None]
        block = Block(
            values[:, :-1],
            values[:, -1],
            piece.weights,
            piece.where,
            clusters=first,
            second_clusters=second,
            leverage=self.leverage.of(codes[: len(self.means)]) if self.leverage else None,
        )
        if self.lone:
            block = block.take(~np.any([m[c] for m, c in zip(self.lone, codes, strict=False)], 0))
        return [block] if len(block) else []
