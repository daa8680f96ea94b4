"""The account of a fit's rows: how many were read, used and left out, and why."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Mask
from fitline.io.batch import Batch
from fitline.io.hashing import smallest
from fitline.io.notes import EXAMPLES, row_list
from fitline.messages import _, ngettext
from fitline.registry import provided

MAX_FINGERPRINTS = 1 << 22  # 32 MB; of more rows, the repeats are estimated
KEPT_SHARE = 0.6  # of that, after thinning, so that the next is not needed at once


@dataclass(frozen=True, eq=False)
class Repeats:
    """Counts rows that repeat an earlier row.

    Past `MAX_FINGERPRINTS` it keeps only those that start with `halvings` zero bits. Copies of
    a row share a fingerprint, so they are kept or dropped together and the estimate is unbiased.
    """

    runs: tuple[NDArray[np.uint64], ...] = ()
    halvings: int = 0
    dropped: int = 0  # repeats already counted and no longer held

    @classmethod
    def of(cls, fingerprints: NDArray[np.uint64]) -> "Repeats":
        return cls((fingerprints,))

    def __add__(self, other: "Repeats") -> "Repeats":
        halvings = max(self.halvings, other.halvings)
        runs = self._thinned(halvings).runs + other._thinned(halvings).runs
        both = Repeats(runs, halvings, self.dropped + other.dropped)
        if sum(map(len, runs)) > MAX_FINGERPRINTS:
            both = both._without_repeats()
            while len(both.runs[0]) > KEPT_SHARE * MAX_FINGERPRINTS:
                both = both._thinned(both.halvings + 1)
        return both

    def _thinned(self, halvings: int) -> "Repeats":
        if halvings == self.halvings:
            return self
        bound = np.uint64(1 << (64 - halvings))
        return Repeats(tuple(run[run < bound] for run in self.runs), halvings, self.dropped)

    def _without_repeats(self) -> "Repeats":
        held = np.concatenate([np.empty(0, np.uint64), *self.runs])
        distinct = smallest(held, len(held))
        dropped = self.dropped + ((len(held) - len(distinct)) << self.halvings)
        return Repeats((distinct,), self.halvings, dropped)

    @property
    def count(self) -> int:
        return self._without_repeats().dropped

    @property
    def exact(self) -> bool:
        return self.halvings == 0


@dataclass(frozen=True)
class Tally:
    """The rows that were left out, or had a bad cell, for one reason in one column."""

    reason: str
    column: str
    count: int
    rows: tuple[int, ...] = ()  # the first few, counted from 1


def _tallies(start: int, masks: Mapping[tuple[str, str], Mask]) -> tuple[Tally, ...]:
    found = {key: np.flatnonzero(mask) for key, mask in masks.items()}
    return tuple(
        Tally(reason, column, len(rows), tuple((start + 1 + rows[:EXAMPLES]).tolist()))
        for (reason, column), rows in found.items()
        if len(rows)
    )


def _merged(tallies: Iterable[Tally]) -> tuple[Tally, ...]:
    merged: dict[tuple[str, str], Tally] = {}
    for new in tallies:
        old = merged.get((new.reason, new.column), replace(new, count=0, rows=()))
        rows = tuple(sorted(old.rows + new.rows)[:EXAMPLES])
        merged[new.reason, new.column] = replace(old, count=old.count + new.count, rows=rows)
    return tuple(merged.values())


@dataclass(frozen=True)
class Account:
    """How many rows were read and used, why the others were not, and which cells were bad."""

    rows_read: int = 0
    rows_used: int = 0
    left_out: tuple[Tally, ...] = ()
    unreadable: tuple[Tally, ...] = ()
    repeats: int | None = None  # None if they were not counted
    repeats_exact: bool = True

    @classmethod
    def of(cls, batch: Batch, left_out: Mapping[tuple[str, str], Mask]) -> "Account":
        """`left_out` holds disjoint masks, each under its reason and its column."""
        tallies = _tallies(batch.start, left_out)
        cells = {("unreadable", name): mask for name, mask in batch.unreadable.items()}
        used = batch.size - sum(tally.count for tally in tallies)
        return cls(batch.size, used, tallies, _tallies(batch.start, cells))

    def __add__(self, other: "Account") -> "Account":
        counted = [part.repeats for part in (self, other) if part.repeats is not None]
        return Account(
            self.rows_read + other.rows_read,
            self.rows_used + other.rows_used,
            _merged(self.left_out + other.left_out),
            _merged(self.unreadable + other.unreadable),
            sum(counted) if counted else None,
            # A row of one part may repeat a row of the other.
            self.repeats_exact and other.repeats_exact and len(counted) < 2,
        )

    def shifted(self, offset: int) -> "Account":
        def moved(tallies: tuple[Tally, ...]) -> tuple[Tally, ...]:
            return tuple(replace(t, rows=tuple(row + offset for row in t.rows)) for t in tallies)

        return replace(self, left_out=moved(self.left_out), unreadable=moved(self.unreadable))

    def with_repeats(self, repeats: Repeats) -> "Account":
        return replace(self, repeats=repeats.count, repeats_exact=repeats.exact)

    def describe(self) -> list[str]:
        """The totals, then one sentence for each reason, unreadable column and the repeats."""
        totals = _("Rows: {read:,} read, {used:,} used, {left:,} left out.").format(
            read=self.rows_read, used=self.rows_used, left=self.rows_read - self.rows_used
        )
        lines = [totals, *map(_describe_left_out, self.left_out)]
        return lines + self.describe_cells()

    def describe_cells(self) -> list[str]:
        """The sentences on unreadable cells and repeated rows."""
        lines = [describe_unreadable(tally) for tally in self.unreadable]
        if not self.repeats:
            return lines
        exact = ngettext(
            "{count:,} row repeats an earlier row exactly, and was kept.",
            "{count:,} rows repeat an earlier row exactly, and were kept.",
            self.repeats,
        )
        estimate = _("An estimated {count:,} rows repeat an earlier row exactly, and were kept.")
        return [*lines, (exact if self.repeats_exact else estimate).format(count=self.repeats)]


def application_reasons() -> dict[str, str]:
    """The phrases for the applications' reasons to leave out a row or a column, by their codes."""
    return {code: text for own in provided("reasons") for code, text in own.wordings().items()}


def _describe_left_out(tally: Tally) -> str:
    reasons = {
        "no_target": _("no value for the target {name!r}"),
        "missing_feature": _("no value for {name!r}"),
        "no_weight": _("no weight in {name!r}"),
        "zero_weight": _("a weight of zero"),
        "no_cluster": _("no cluster in {name!r}"),
        "where": _("the condition on rows is not met"),
        "not_sampled": _("not in the random sample that was fitted"),
        "held_out": _("held out for testing"),
    }
    if tally.reason not in reasons:  # an application words its own
        reasons = application_reasons()
    return ngettext(
        "Left out {count:,} row: {reason} (data row {rows}).",
        "Left out {count:,} rows: {reason} (data rows {rows}).",
        tally.count,
    ).format(
        count=tally.count,
        reason=reasons.get(tally.reason, "{code}").format(name=tally.column, code=tally.reason),
        rows=row_list(tally.rows, tally.count),
    )


def describe_unreadable(tally: Tally) -> str:
    return ngettext(
        "{count:,} cell of {name!r} could not be read and counts as a gap (data row {rows}).",
        "{count:,} cells of {name!r} could not be read and count as gaps (data rows {rows}).",
        tally.count,
    ).format(count=tally.count, name=tally.column, rows=row_list(tally.rows, tally.count))
