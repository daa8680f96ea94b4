"""What a table hands to the layers above it: typed columns, a run of rows at a time."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Literal, NamedTuple, cast
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Floats, Integers, Mask

if TYPE_CHECKING:
    import polars as pl

Kind = Literal["number", "category", "date", "text"]
Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

DAYS_IN_YEAR = 365.2425  # the Gregorian calendar's mean
DATE_DIGITS = "YYYYMMDD"  # the `doubt` of whole numbers that are read as dates
# Spelled as `level_key` leaves them. "None" and "无" are real levels, such as of a garage or lift.
GAP_WORDS = frozenset(
    {"", "-", "--", "---", "—", "——", "–", "?", ".", "/", "\\n", "na", "n/a", "n.a.", "n.d."}
    | {"k.a.", "#n/a", "<na>", "nan", "nat", "null", "暂无", "暂无数据", "暂无信息", "未知", "不详"}
    | {"n.a", "n.d", "k.a", "n/d", "#na", "#nv", "#n/d", "#n/b", "#н/д"}
    | {"#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#spill!", "#calc!"}
)
NO_VALUE_WORDS = GAP_WORDS | {
    *("none", "nil", "unknown", "missing", "无", "无数据", "空", "缺失"),
    *(f".{letter}" for letter in "_abcdefghijklmnopqrstuvwxyz"),  # as Stata and SAS write them
}
WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:\.0+)?")


@dataclass(frozen=True)
class Piece:
    """Where one fact sits in a cell that holds several, such as `3室2厅 | 84.54平米 | 南`."""

    source: str
    # The number before `mark`, a number of a run such as 2/6, one that is neither, the words
    # beside the numbers, a part that has no digits, or the remark after a price.
    what: Literal["number", "run", "loose", "words", "part", "remark"]
    mark: str = ""
    index: int = 0  # which of several
    among: int | None = None  # how many numbers of its kind the usual cell holds, if that is known


@dataclass(frozen=True)
class Lag:
    """A column's value some periods before, or after if they are negative."""

    source: "Column"
    periods: int
    is_change: bool = False  # whether it is the change since then, and not the value itself


@dataclass(frozen=True)
class Column:
    """How a column is read. Models save it, so that new rows are read in the same way."""

    name: str
    kind: Kind
    unit: str | None = None
    prefix: str = ""  # the words before each number, such as 单价
    scale: float | None = None  # what 1 is worth, where the cells show no unit but it is known
    decimal: Decimal | None = "."  # None while no cell has shown it
    grouped: bool = False  # the cells had thousands marks
    is_boolean: bool = False  # it holds true and false, which are read as 1 and 0
    zero_is_gap: bool = False  # in degrees, where a failed look-up of an address leaves 0
    date_order: DateOrder | None = None
    piece: Piece | None = None
    tag: Literal["row_number", "identifier", "index", "link"] | None = None  # only names rows
    year_last: bool = False  # whether 15.03.24 is in 2024, where no `date_order` says so
    stored_percent: bool = False  # whether a workbook's 12% is read as the 0.12 that it stores
    missing_codes: tuple[float, ...] = ()  # numbers that stand for a gap, such as -999
    levels: tuple[str, ...] = ()  # a categorical's, in their declared order
    verbatim: tuple[str, ...] = ()  # levels that differ only in case or spaces, or look like gaps
    # In a formula, a cell that may have been meant as it stands, and is not so read.
    doubt: str = ""
    lag: Lag | None = None  # if it is worked out from other rows, and no table holds it
    operands: "tuple[Column, ...]" = ()  # if its name is arithmetic on these, as in price / area

    def key(self, text: str) -> str:
        """The level that a cell stands for; empty for a gap."""
        if self.verbatim and (label := self.label(text)) in self.verbatim:
            return label
        key = level_key(text)
        return "" if key in self.gap_words else key

    def label(self, text: str) -> str:
        return text if text in self.verbatim else level_label(text)

    def without_codes(self, values: Floats) -> Floats:
        """The values, with NaN for those that stand for a gap."""
        codes = self.missing_codes + (0.0,) * self.zero_is_gap
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    @property
    def gap_words(self) -> frozenset[str]:
        """The spellings that are no level of a category."""
        if not self.missing_codes:
            return GAP_WORDS
        return GAP_WORDS | {
            text for code in self.missing_codes for text in (f"{code:.15g}", str(code))
        }

    @property
    def inputs(self) -> "tuple[Column, ...]":
        """The columns that a table must have to give this one."""
        parts = (self.lag.source,) if self.lag else self.operands
        return tuple(column for part in parts for column in part.inputs) or (self,)

    @property
    def is_lagged(self) -> bool:
        """Whether a row's value depends on other rows."""
        return bool(self.lag) or any(column.lag for column in self.operands)

    @property
    def origin(self) -> str:
        """The file's column that this one comes from."""
        return self.piece.source if self.piece else self.name


class Levels(NamedTuple):
    """A category's rows as codes into `keys`, by which levels merge across batches."""

    codes: NDArray[np.int32]  # -1 for a gap
    keys: list[str]
    labels: list[str]  # a spelling to show, per key


@dataclass
class Batch:
    """A run of rows. Its arrays may be shared with the table: read them, never write them."""

    start: int
    size: int
    numbers: dict[str, Floats] = field(default_factory=dict)  # NaN for a gap; dates in years
    levels: dict[str, Levels] = field(default_factory=dict)
    unreadable: dict[str, Mask] = field(default_factory=dict)
    raw: "pl.DataFrame | None" = None
    fingerprints: NDArray[np.uint64] | None = None
    excluded: Mask | None = None  # the rows that `where` rejects, whose cells are all gaps

    def take(self, rows: Mask | Integers | slice) -> "Batch":
        """Some rows, by mask, place or slice. `start` stays that of the whole batch."""
        indices = as_indices(rows)
        unreadable = {name: mask[indices] for name, mask in self.unreadable.items()}
        return Batch(
            self.start,
            len(range(self.size)[indices] if isinstance(indices, slice) else indices),
            {name: values[indices] for name, values in self.numbers.items()},
            {name: old._replace(codes=old.codes[indices]) for name, old in self.levels.items()},
            {name: mask for name, mask in unreadable.items() if mask.any()},
            None if self.raw is None else self.raw[indices],
            None if self.fingerprints is None else self.fingerprints[indices],
            None if self.excluded is None else self.excluded[indices],
        )

    def select(self, names: Collection[str]) -> "Batch":
        """Some of the columns."""
        return Batch(
            self.start,
            self.size,
            {name: self.numbers[name] for name in names if name in self.numbers},
            {name: self.levels[name] for name in names if name in self.levels},
            {name: self.unreadable[name] for name in names if name in self.unreadable},
            excluded=self.excluded,
        )

    def without(self, rows: Mask) -> "Batch":
        """The batch with these rows excluded. They keep their places, so row numbers hold."""
        unreadable = {name: mask & ~rows for name, mask in self.unreadable.items()}
        return Batch(
            self.start,
            self.size,
            {name: np.where(rows, np.nan, values) for name, values in self.numbers.items()},
            {
                n: old._replace(codes=np.where(rows, -1, old.codes))
                for n, old in self.levels.items()
            },
            {name: mask for name, mask in unreadable.items() if mask.any()},
            excluded=rows,
        )

    def included(self) -> "Batch":
        """The rows that are not excluded."""
        return self if self.excluded is None else self.take(~self.excluded)

    def two_values(self, name: str) -> set[object]:
        """At least two distinct values of a column if it has them, with None for a gap."""
        if not self.size:
            return set()
        if name in self.levels:
            codes, keys, _labels = self.levels[name]
            return {keys[code] if code >= 0 else None for code in (codes.min(), codes.max())}
        values = self.numbers[name]
        ends = (np.fmin.reduce(values), np.fmax.reduce(values), values.min())
        return {None if np.isnan(value) else float(value) for value in ends}

    @staticmethod
    def joined(batches: Sequence["Batch"]) -> "Batch":
        """The columns of several batches, end to end."""
        first = batches[0]
        if len(batches) == 1:
            return first
        excluded = [batch.excluded for batch in batches if batch.excluded is not None]
        return Batch(
            first.start,
            sum(batch.size for batch in batches),
            {name: np.concatenate([b.numbers[name] for b in batches]) for name in first.numbers},
            {name: _joined_levels([b.levels[name] for b in batches]) for name in first.levels},
            {
                name: np.concatenate(
                    [b.unreadable.get(name, np.zeros(b.size, bool)) for b in batches]
                )
                for name in dict.fromkeys(name for b in batches for name in b.unreadable)
            },
            excluded=np.concatenate(excluded) if excluded else None,
        )


def as_indices(rows: Mask | Integers | slice) -> Integers | slice:
    """A mask as indices, which take rows from several arrays faster."""
    if isinstance(rows, slice) or rows.dtype != np.bool_:
        return cast("Integers | slice", rows)
    return np.flatnonzero(rows)


def _joined_levels(parts: Sequence[Levels]) -> Levels:
    labels: dict[str, str] = {}
    for part in parts:
        for key, label in zip(part.keys, part.labels, strict=True):
            labels.setdefault(key, label)
    indices = {key: index for index, key in enumerate(labels)}
    codes = [np.array([*map(indices.get, part.keys), -1], np.int32)[part.codes] for part in parts]
    return Levels(np.concatenate(codes), list(labels), list(labels.values()))


def level_key(text: str) -> str:
    """One spelling for all that differ only in case, spaces or width, or as 07, 7 and 7.0 do."""
    key = "".join(normalize("NFKC", text).casefold().split())
    whole = key[:1].isdigit() and WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def level_label(text: str) -> str:
    label = " ".join(text.split())
    return label[:-2] if label.endswith(".0") and label[:-2].isdigit() else label


def plainest(*labels: str) -> str:
    """Of one level's spellings, the one to show, whichever came first: `North` before `NORTH`."""
    return min(labels, key=lambda label: (label.isupper(), label.islower(), len(label), label))


def date_years(day: date) -> float:
    """A date as a batch holds it."""
    return 1970 + (day - date(1970, 1, 1)).days / DAYS_IN_YEAR


def date_text(years: float) -> str:
    """The ISO date of a time in years."""
    day = date(1970, 1, 1).toordinal() + (years - 1970) * DAYS_IN_YEAR + 1e-6
    return date.fromordinal(int(min(max(day, 1), date.max.toordinal()))).isoformat()


Batches = Callable[[], Iterable[Batch]]  # each call starts a pass over all of a source's rows
