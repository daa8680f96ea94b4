"""A table that can be read again and again, in typed batches, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from fitline.io.batch import Batch, Column
from fitline.io.cells.distinct import LevelReader, is_gap, tidy
from fitline.io.cells.parsing import Reader, parse_frame
from fitline.io.conditions import Arithmetic, parse_condition
from fitline.io.guessing import WrongGuess
from fitline.io.names import find_column, find_name, no_such_column
from fitline.io.notation import Notation
from fitline.io.notes import Note, merge_notes
from fitline.io.part import TablePart
from fitline.io.passes import Pass
from fitline.io.sampling import RowSampler, sample_rows
from fitline.io.schema.codes import find_codes, is_open_to_guess, with_codes
from fitline.io.schema.declared import is_chosen
from fitline.io.settling import MAX_OPEN_PARTS, settle
from fitline.io.sources.files import File
from fitline.io.sources.frames import held_frame
from fitline.settings import Settings

T = TypeVar("T")


class Remote(Protocol):
    """The workers of a cluster, each of which reads some of a table's rows as a `Table`."""

    @property
    def counts(self) -> list[int]:
        """How many rows each part has."""

    def reduce(self, work: Callable[["Table"], T]) -> T:
        """The sum of what `work` gives on each part."""


class Table:
    """Files or a frame, with a type for each column. Made by `open_table`.

    `batches` is one pass over the rows. The types of a large table start as a guess from its first
    rows, which its first pass checks: see `guessing.py`. If the rows are on a cluster, `remote`
    reaches them, and `parts` may hold only the first.
    """

    def __init__(
        self,
        name: str,
        parts: list[TablePart],
        columns: dict[str, Column],
        where: Arithmetic | None = None,
    ) -> None:
        self.name, self.columns, self.where, self.parts = name, columns, where, parts
        self.is_settled = True  # from all its rows or a fair sample, not from its first rows
        self.is_guess = False  # not settled, and opened by a job that can start again
        self.was_read = False
        self.suspects: dict[str, tuple[float, ...]] = {}  # look like codes, but are read as numbers
        self.sampler: RowSampler | None = None  # if set, the next full pass fills it
        self.remote: Remote | None = None
        self._drawn: pl.DataFrame | None = None  # the fair sample that it was settled from
        self._decisions: list[tuple[Callable[[Table], Any], Any]] = []
        self._two_values: dict[Column, set[object]] = {}
        self._levels: dict[str, LevelReader] = {}  # as met in the sample
        self._rows: int | None = None

    def column(self, name: str) -> Column:
        if found := find_column(name, self.columns):
            return self.columns[found]
        some = self.parts[:MAX_OPEN_PARTS]
        lacking = [part for part in some if not find_name(name, part.source.names)]
        if 0 < len(lacking) < len(some):
            source = lacking[0].source
            raise no_such_column(lacking[0].name, name, source.names, source.encoding)
        raise no_such_column(self.name, name, self.columns, self.source.encoding)

    @property
    def source(self) -> Any:
        """The first file or frame, which knows its encoding, separator and header row."""
        return self.parts[0].source

    @property
    def settings(self) -> Settings:
        return self.parts[0].settings

    def notation(self) -> Notation:
        """How the first file writes its numbers and dates."""
        part = self.parts[0]
        return Notation(
            part.sampled(), {r.field: r.column for r in part.readers.values() if not r.is_piece}
        )

    @property
    def index(self) -> tuple[str, ...]:
        """The columns that were a pandas frame's index."""
        return self.parts[0].source.index

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """What was skipped or repaired: in the first rows, or in all once they have been read."""
        return self.parts[0].head[0].notes

    @property
    def sample(self) -> Batch:
        """Some of the rows that `where` keeps, with every column; all, if it is `complete`."""
        batch = self._sample[0]
        return batch.take(self.where.evaluate(batch) == 1) if self.where else batch

    @property
    def complete(self) -> bool:
        """Whether the sample is the whole table."""
        return self._sample[1]

    @cached_property
    def _sample(self) -> tuple[Batch, bool]:
        self._levels.clear()
        if self._drawn is not None:
            readers = {name: Reader(c.origin, c) for name, c in self.columns.items()}
            return parse_frame(self._drawn, readers), False
        most = sample_rows(len(self.source.names))
        batches: list[Batch] = []
        for part in self.parts:
            (head, whole), readers = part.head, part.bind(self.columns.values())
            batches.append(parse_frame(head.trusted, readers, self._levels))
            if not whole or sum(batch.size for batch in batches) > most:
                break
        return Batch.joined(batches), whole and len(batches) == len(self.parts)

    def batches(
        self,
        names: Iterable[str],
        *,
        raw: bool = False,
        fingerprints: bool = False,
        checks: bool = True,
        progress: Callable[[float], None] | None = None,
    ) -> Iterator[Batch]:
        """One pass over the rows, with these columns. No batch is empty.

        The first pass that `checks` a guess ends in `WrongGuess` if that was wrong.
        """
        wanted = [self.column(name).name for name in names]
        reading = Pass(self.columns, wanted, self.where, raw, fingerprints)
        if len(self.parts) == 1 and "_sample" in vars(self) and self._sample[1]:
            reading.parsed, reading.levels = self._sample[0], self._levels
        if checks and wanted and self.sampler:
            reading.sampler = RowSampler(self.sampler.size)
        self.was_read = True
        for index, part in enumerate(self.parts):
            for batch, done in reading.over(part):
                yield batch
                if progress:
                    progress((index + done) / len(self.parts))
            if index:
                reading.notes.append(self._unshared_columns(part))
                part.forget()
        self.notes = merge_notes([*reading.notes, reading.merged_levels()])
        self._rows = reading.rows
        if reading.sampler:
            self.sampler = reading.sampler.thinned()
            self.check()

    def _unshared_columns(self, part: TablePart) -> Note:
        first, own = dict.fromkeys(self.source.names), dict.fromkeys(part.source.names)
        extra = [n for n in first | own if not (find_name(n, first) and find_name(n, own))]
        return Note.naming("extra_columns", extra)

    def reduce(self, work: Callable[["Table"], T]) -> T:
        """`work` done on these rows. On Dask it is done on each part, and the results are added."""
        return self.remote.reduce(work) if self.remote else work(self)

    def count_rows(self) -> int:
        if self.remote:
            return sum(self.remote.counts)
        if self._rows is None:
            self._rows = sum(batch.size for batch in self.batches([]))
        return self._rows

    def two_values(self, names: Iterable[str]) -> dict[str, set[object]]:
        """At least two distinct values of each column that has them, with None for a gap."""
        columns = [self.columns[name] for name in names]
        if new := [column for column in columns if column not in self._two_values]:
            found = self.reduce(partial(_two_values, [column.name for column in new]))
            for column in new:
                self._two_values[column] = set().union(*(part[column.name] for part in found))
        return {column.name: self._two_values[column] for column in columns}

    def guess(self) -> None:
        """Have the next pass check the columns, unless they are settled."""
        self.is_guess = not self.is_settled
        self.sampler = RowSampler(self._sample_size) if self.is_guess else None

    def decide(self, decision: Callable[["Table"], T]) -> T:
        """What `decision` makes of this table. If that rests on a guess, it is checked with it."""
        result = decision(self)
        if self.is_guess:
            self._decisions.append((decision, result))
        return result

    def check(self) -> None:
        """Raise `WrongGuess` unless a sample of all the rows shows what the first rows did."""
        if not self.is_guess:
            return
        sampler, self.sampler, self.is_guess, self.is_settled = self.sampler, None, False, True
        settled = self._settled_from(sampler) if sampler and sampler.runs else None
        if not settled or _needs_spellings(self, settled):
            settled = self.resampled()
        if self.columns != settled.columns or any(
            decision(settled) != result for decision, result in self._decisions
        ):
            raise WrongGuess(self, settled)
        self._drawn, vars(self)["_sample"] = settled._drawn, settled._sample

    def resampled(self) -> "Table":
        """This table, settled from a sample of all its rows that is drawn in a pass of its own."""
        return self._settled_from(self.reduce(partial(_sample_as_spelled, self._sample_size)))

    @property
    def _sample_size(self) -> int:
        return sample_rows(sum(not column.piece for column in self.columns.values()))

    def _settled_from(self, sampler: RowSampler) -> "Table":
        table = copy(self)
        table.parts, table._levels = [part.anew() for part in self.parts], {}
        table._drawn = sampler.rows(self._sample_size)
        with_numbers = [name for name, ends in sampler.ends.items() if np.isfinite(ends).any()]
        table.settle_as(settle(table.parts, table._drawn, with_numbers), sampler.ends)
        return table

    def settle_as(self, columns: dict[str, Column], ends: Mapping[str, Iterable[float]]) -> None:
        """Read the rows with these columns, their codes for gaps, and the condition on rows."""
        settings = self.settings
        self._read_as(with_codes(columns.values(), settings.missing_codes))
        numbers = self._sample[0].numbers
        found = {
            name: codes
            for name, column in columns.items()
            if column.kind == "number" and not column.tag and is_open_to_guess(name, settings)
            if (codes := find_codes(numbers[name], ends.get(name, ())))
        }
        self.suspects = {
            name: found.pop(name) for name in [*found] if not is_chosen(name, settings)
        }
        if found:
            self._read_as(with_codes(self.columns.values(), found))
        if condition := settings.where:
            self.where = parse_condition(condition, self.column)

    def _read_as(self, columns: list[Column]) -> None:
        """Read the rows with these columns from now on."""
        self.columns = {column.name: column for column in columns}
        vars(self).pop("_sample", None)
        for part in self.parts:  # each of several files has a style of its own
            alone = self.columns.items() if len(self.parts) == 1 else ()
            part.readers = {name: Reader(column.origin, column) for name, column in alone}

    def split(self) -> list["Table"]:
        """Tables that together hold these rows, small to send and readable apart."""
        tables = []
        for part in self.parts:
            origin = part.origin
            for piece in origin.parts() if isinstance(origin, File) else [origin]:
                if isinstance(piece, File):  # a worker has another working folder
                    piece = replace(piece, path=piece.path.absolute())
                fresh = TablePart(piece, part.name, part.settings)
                fresh.readers = dict(part.readers)
                tables.append(Table(part.name, [fresh], self.columns, self.where))
        return tables

    def like(self, frame: Any) -> "Table":
        """Other rows held in memory, read with these same columns."""
        first = self.parts[0]
        part = TablePart(held_frame(frame), self.name, first.settings)
        part.readers = {n: r for n, r in first.readers.items() if r.field in part.source.names}
        return Table(self.name, [part], self.columns, self.where)


def _two_values(names: list[str], table: Table) -> list[dict[str, set[object]]]:
    seen: dict[str, set[object]] = {name: set() for name in names}
    for batch in map(Batch.included, table.batches(names, checks=False)):
        for name, values in seen.items():
            if len(values) < 2:
                values |= batch.two_values(name)
        if all(len(values) > 1 for values in seen.values()):
            break
    return [seen]


def _needs_spellings(guessed: Table, settled: Table) -> bool:
    """Whether it may matter that the first pass read plain numbers as floats, 1.250 as 1.25."""
    assert settled._drawn is not None
    for cells in settled._drawn:
        name = cells.name
        if not Reader(name, guessed.columns[name]).is_plain:
            continue
        words = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        are_gaps = words.is_empty() or is_gap(tidy(words.unique())).all()
        if not (are_gaps and Reader(name, settled.columns[name]).is_plain):
            return True
    return False


def _sample_as_spelled(size: int, table: Table) -> RowSampler:
    """A pass that only draws the sample. It parses nothing, so no wrong guess can stop it."""
    sampler = RowSampler(size)
    as_text = {n: Column(n, "text") for n, column in table.columns.items() if not column.piece}
    reading = Pass(as_text, [], sampler=sampler)
    for part in table.parts:
        for _batch in reading.over(part.anew()):
            pass
    return sampler.thinned()
