"""The rows that screening left out, and the short account of them that a model keeps."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.errors import listing
from fitline.io.batch import Column
from fitline.messages import _
from fitline.spelling import Command, Option

REASONS = ("nominal", "bulk", "too_low", "too_high", "dropped")
NOMINAL, BULK, TOO_LOW, TOO_HIGH, DROPPED = range(len(REASONS))


def reason_text(reason: str) -> str:
    return {
        "nominal": _("nominal price"),
        "bulk": _("one price for several parcels"),
        "too_low": _("far below any plausible value"),
        "too_high": _("far above any plausible value"),
        "dropped": _("dropped by you"),
        "down_weighted": _("far from the fit, so given less weight"),
    }[reason]


@dataclass(frozen=True, eq=False)
class ScreeningSummary:
    """How many rows were screened out. The rule finds them again from the data."""

    counts: dict[str, int]  # by reason
    kept: int  # rows that the rule would have screened, and the user kept
    checksum: int  # of the target's column: row numbers hold only for data with the same one
    columns: tuple[Column, ...]  # by which the prices were judged
    down_weighted: Integers  # indices in the source
    weights: Floats  # of those rows, as a share of the usual weight

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def describe(self) -> list[str]:
        lines = []
        if self.counts:
            reasons = (f"{reason_text(name)} ({count:,})" for name, count in self.counts.items())
            text = _(
                "Screened out as not market sales: {reasons}. {screen} lists them, and "
                "{keep_rows} brings any back."
            )
            cures = {"screen": Command("screen"), "keep_rows": Option("keep_rows")}
            lines.append(text.format(reasons=listing(reasons), **cures))
        if self.kept:
            text = _("Rows that screening would leave out, and that you kept: {count:,}.")
            lines.append(text.format(count=self.kept))
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "screened": self.total,
            "reasons": self.counts,
            "kept": self.kept,
            "down_weighted": len(self.down_weighted),
        }


def _no_indices() -> Integers:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Screening:
    """Rows are named by their index in the source, from 0."""

    indices: Integers = field(default_factory=_no_indices)  # of the rows to leave out, in order
    codes: Integers = field(default_factory=_no_indices)  # each one's index in REASONS
    plausible: Floats = field(default_factory=lambda: np.empty(0))  # its rough value, or NaN
    trusted: Integers = field(default_factory=_no_indices)  # the rows that the user said to keep
    kept: int = 0  # how many of those the rule would have left out
    checksum: int = 0
    columns: tuple[Column, ...] = ()

    @property
    def reasons(self) -> list[str]:
        return [REASONS[code] for code in self.codes.tolist()]

    def excludes(self, indices: Integers | range) -> Mask:
        return np.isin(indices, self.indices)

    def trusts(self, indices: Integers | range) -> Mask:
        """Which of these rows must keep their full weight."""
        return np.isin(indices, self.trusted)

    def summary(self, down_weighted: Any = (), weights: Any = ()) -> ScreeningSummary:
        """`down_weighted` are the indices of rows to which a robust fit gave these `weights`."""
        counts = {REASONS[code]: n for code, n in sorted(Counter(self.codes.tolist()).items())}
        indices, shares = np.array(down_weighted, np.int64), np.array(weights, float).round(3)
        order = np.argsort(indices)
        return ScreeningSummary(
            counts, self.kept, self.checksum, self.columns, indices[order], shares[order]
        )
