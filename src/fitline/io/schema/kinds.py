"""Settles what each column holds, from a sample of a table's rows.

What the user declared comes first. Otherwise a column is tried as plain numbers, links, dates and
numbers with units, in that order. What is left is a category or text, perhaps split into pieces.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Floats, Mask
from fitline.io.batch import DATE_DIGITS, Column, Decimal
from fitline.io.cells.dates import are_serials, read_dates
from fitline.io.cells.distinct import finite, is_gap
from fitline.io.cells.numbers import number_column, values_of, with_unit
from fitline.io.cells.pieces import find_pieces, remark_piece
from fitline.io.cells.units import could_be_unit, is_known
from fitline.io.names import name_key, unique_names
from fitline.io.schema.declared import is_key, is_named
from fitline.io.schema.levels import FEWEST_ROWS, category
from fitline.io.schema.sampled import Cells, Sampled, is_empty
from fitline.io.schema.tags import tagged
from fitline.settings import Settings
from fitline.vocabulary import DATE, EAST, MONTH, NORTH, PERIOD, POSTCODE, WEEK, says

POINTED_MONTH = r"^(?:0[1-9]|1[0-2])\.(?:19|20)[0-9]{2}$"
# With a scheme, a host and a path, or a long path alone.
LINK = r"(?i)^(?:[a-z]+://|www\.|//|[a-z0-9.-]+\.[a-z]{2,}/|/[^ /]*[a-z][^ /]*/[^ ]+$)"
LONG_NUMBER = 1e15  # has more digits than a float shows
LONG_TEXT = 30  # bytes in the average cell
PATTERN_ROWS = 1000  # enough to show the patterns of a compound column
FEW = 12  # distinct values; so few may be labels on a scale, however many rows they fill
MAX_LABELS = 30  # so few values, each in several rows, lose little as a category
STRAY_SHARE = 0.01  # of the rows; a label that fills more is no typo
TARGET_SHARE = 0.3  # of a target's cells; with so many numbers, the rest are reported as gaps
STRAY_DATES = 0.1  # of the numbers under a date's name, that may be no dates
MOSTLY = 0.8  # of the rows; the others may be remarks or typos
NEARLY_ALL = 0.9  # of the rows, where nothing but the share speaks for a reading
FEW_NUMBERS_SHARE = 0.65  # lower than MOSTLY, since a label that recurs is looked for as well
UNREAD_DATES = 0.3  # of the rows; with more that are no dates, the column is of something else
LETTERED = r"^[0-9]+[A-Za-z]$"  # block 174B
OPEN_BAND = r"^\(?[0-9]+[-)]$"  # 50- or (1), which now and then would be a loss
NOTHING = r"(?i)^\s*(?:none|nil|无)\s*$"  # says that there is none, not that it is unknown
WHOLE_DATE = re.compile(r"\d+\W+\w+\W+\d|[a-z] \d+, \d|\d{8}|日")
RANGE = r"(?i)[<>≤≥]|[0-9] ?(?:[-+~]|to\b)"


def settle_columns(sampled: Sampled) -> dict[str, Column]:
    """Return every column, each compound one followed by its pieces."""
    found = [c for cells in sampled.frame.get_columns() for c in _settle(cells, sampled)]
    if sampled.settings.formula:
        found = [_with_doubt(column, sampled) for column in found]
    if any(column.piece for column in found):  # the file's own names come first
        order = sorted(range(len(found)), key=lambda n: found[n].piece is not None)
        for index, name in zip(order, unique_names(found[n].name for n in order), strict=True):
            found[index] = replace(found[index], name=name)
    return {column.name: column for column in found}


def _settle(series: pl.Series, sampled: Sampled) -> Iterable[Column]:
    name, kind, settings = series.name, series.dtype, sampled.settings
    keyed = is_key(name, settings)
    guesses = settings.guess and not keyed
    if name in sampled.declared:
        return [_declared_column(series, sampled, guesses)]
    if kind in (pl.Date, pl.Datetime):
        return [Column(name, "date")]
    if kind in (pl.Categorical, pl.Enum):
        return [tagged(category(series, guesses), series.cast(pl.String), sampled)]
    cells = sampled.cells.get(name)
    if cells is None or (cells.plain and not is_empty(cells.all)):
        series = cells.all if cells else series
        if keyed and _floats_would_merge(series):
            return [category(series, merges=False)]
        return [replace(_plain_column(series, sampled), is_boolean=kind == pl.Boolean)]
    series = cells.all
    if is_empty(series) or not (cells.wordy or len(cells.spellings)):
        return [Column(name, "number" if name in sampled.with_numbers else "text")]
    if not cells.wordy:
        spellings = cells.spellings
        if cells.share(spellings.str.contains(LINK)) >= MOSTLY:
            return [Column(name, "text", tag="link")]
        if cells.share(spellings.str.contains("[0-9]")) >= 0.5 and _are_dates(cells, keyed):
            return [Column(name, "date", date_order=sampled.date_order(name))]
        if cells.numeric and (column := _formatted_column(name, cells, sampled, keyed)):
            return [column, *remark_piece(name, spellings)] if column.unit and guesses else [column]
    whole = Column(name, "text") if guesses and _is_text(cells) else category(series, guesses)
    whole = tagged(whole, series, sampled)
    splits = guesses and not (cells.wordy or whole.tag)
    return [whole, *(_pieces(name, cells, settings.decimal) if splits else ())]


def _with_doubt(column: Column, sampled: Sampled) -> Column:
    """Note a cell that R's formulas would take as a level, such as `5%`, so as to warn of it."""
    cells = sampled.cells.get(column.name)
    if not cells or column.name in sampled.declared or not is_named(column.name, sampled.settings):
        return column
    is_scale = (column.unit or column.kind == "date") and not is_key(column.name, sampled.settings)
    if column.kind == "category":
        gaps = cells.written.filter(is_gap(cells.written.str.strip_chars()))
        doubts = [cell for cell in gaps if cell != "NA" and not column.key(cell)]
    elif is_scale and not cells.plain and _are_labels(cells, FEW):
        doubts = [cell for cell in cells.spellings if not WHOLE_DATE.search(cell)]
    else:
        return column
    return replace(column, doubt=max(doubts, default=""))


def _pieces(name: str, cells: Cells, decimal: Decimal | None) -> list[Column]:
    """Return the facts inside the cells. A few labels split only into several known measures."""
    spellings, counts = cells.spellings, cells.counts
    if cells.share(spellings.str.contains("[0-9|·•丨]")) < 0.5:
        return []
    rows = np.repeat(np.arange(len(counts)), counts)
    pieces = find_pieces(name, spellings[rows[:: len(rows) // PATTERN_ROWS + 1]], decimal)
    if not _are_labels(cells):
        return pieces
    are_known = all(is_known(piece.unit or "") for piece in pieces if piece.kind == "number")
    is_odd = spellings.str.contains(RANGE) | ~spellings.str.contains("[0-9]")
    return pieces if len(pieces) > 1 and are_known and not _recurs(cells, is_odd) else []


def _are_labels(cells: Cells, most: int = MAX_LABELS) -> bool:
    """Whether there are few values, which fill several rows each."""
    counts = cells.counts
    return bool(len(counts) <= min(most, counts.sum() / FEWEST_ROWS))


def _recurs(cells: Cells, among: pl.Series | Mask) -> bool:
    """Whether one of these spellings fills too many rows to be a typo."""
    counts = cells.counts
    least = max(FEWEST_ROWS, min(STRAY_SHARE * counts.sum(), np.median(counts) / 2))
    return bool((counts[np.asarray(among)] >= least).any())


def _declared_column(series: pl.Series, sampled: Sampled, guesses: bool) -> Column:
    name, kind = series.name, sampled.declared[series.name]
    if kind == "date":
        return Column(name, kind, date_order=sampled.date_order(name))
    return (
        _numbers(name, sampled)
        if kind == "number"
        else replace(category(series, guesses), kind=kind)
    )


def _numbers(name: str, sampled: Sampled) -> Column:
    """Return the column as one of numbers, with the unit and the marks that its cells show."""
    column, cells = number_column(name, sampled.decimal(name)), sampled.cells.get(name)
    if cells is None or (cells.plain and column.decimal != ",") or not len(cells.counts):
        return column
    thousands = "." if column.decimal == "," else ","
    grouped = cells.numbers["digits"].str.contains(thousands, literal=True).any()
    return replace(with_unit(column, cells.numbers, cells.counts), grouped=grouped)


def _plain_column(series: pl.Series, sampled: Sampled) -> Column:
    name = series.name
    column = _numbers(name, sampled)
    if _is_target(name, sampled.settings) or not sampled.settings.guess:
        return column
    if is_named(name, sampled.settings):  # so only its values may say what it is
        name = ""
    may_be_months = name in sampled.cells and says(name, MONTH)
    if may_be_months and series.str.contains(POINTED_MONTH).all():
        return Column(name, "date")
    if says(name, NORTH, EAST) and _has_stray_zeros(series):
        return replace(column, zero_is_gap=True)
    if (finite(series.head(20)) % 1).any():  # the usual case, told quickly
        return column
    values = finite(series)
    if not values.size or (values != np.floor(values)).any():
        return column
    if says(name, POSTCODE):
        return Column(name, "category")
    if _are_whole_dates(name, values):
        in_formula = sampled.settings.formula and not name
        return Column(column.name, "date", doubt=DATE_DIGITS if in_formula else "")
    return tagged(column, series, sampled)


def _are_whole_dates(name: str, values: Floats) -> bool:
    """Whether whole numbers are dates: 20240131, or by their name 202401, 1130131 or day counts."""
    middle, is_dated = np.median(values), says(name, DATE, PERIOD)
    # 930103 is left a number, since it may be in 1993 or in the Minguo year 93.
    if not (
        (is_dated and (are_serials(values).mean() > 0.5 or middle > 1_000_100))
        or (says(name, MONTH, WEEK) and 190_000 < middle < 210_000)
        or 19_000_100 < middle < 21_000_000
    ):
        return False
    dates = read_dates(pl.Series(np.unique(values)), Column(name, "date"))
    return bool(np.isnan(dates.values).mean() <= STRAY_DATES * is_dated)


def _floats_would_merge(series: pl.Series) -> bool:
    """Whether the numbers have too many digits for a float, or are spelled as 1.1 and 1.10 are."""
    if np.abs(finite(series)).max(initial=0) >= LONG_NUMBER:
        return True
    spelled = series.cast(pl.String).str.strip_suffix(".0")
    return spelled.n_unique() > series.cast(pl.Float64).n_unique()


def _has_stray_zeros(series: pl.Series) -> bool:
    """Whether there are zeros, and the other coordinates lie together, far from them."""
    values = np.abs(finite(series))
    others = values[values > 0]
    if not (values == 0).any() or not (others % 1).any():
        return False
    low, high = np.quantile(others, [0.02, 0.98])
    return bool(low > high - low)


def _is_target(name: str, settings: Settings) -> bool:
    return settings.target is not None and name_key(name) == name_key(settings.target)


def _are_dates(cells: Cells, keyed: bool) -> bool:
    spellings = cells.spellings
    if cells.share(spellings.str.contains(r"^[0-9]+[.,]?[0-9]*$")) > 0.7:
        return False  # 2018.05 is a number, unless it stands among full dates
    date_like = spellings.str.contains(r"(?i)[0-9](?:[-/.年년tqw]|m[0-9])|[qw] ?[0-9]|\p{L}{3}")
    if cells.share(date_like) < 0.5:
        return False
    unread = np.isnan(cells.dates.years[None])
    loses_label = unread.any() if keyed else _are_labels(cells) and _recurs(cells, unread)
    return cells.share(unread) <= UNREAD_DATES and not loses_label


def _formatted_column(name: str, cells: Cells, sampled: Sampled, keyed: bool) -> Column | None:
    """Return a column of numbers with marks, units or stray words, or None if they are labels."""
    column = _numbers(name, sampled)
    counts_periods = column.prefix.casefold() in ("week", "month") and len(cells.counts) > FEW
    if not (_measures(column) or counts_periods):
        return None
    values = values_of(cells.numbers, replace(column, decimal=column.decimal or "."))
    if keyed and (column.unit or column.prefix or _variety(values) < len(values)):
        return None
    if _is_target(name, sampled.settings):
        return column if cells.share(~np.isnan(values)) >= TARGET_SHARE else None
    is_postcode = says(name, POSTCODE) and not is_named(name, sampled.settings)
    if is_postcode or not _mostly_numbers(values, cells, column):
        return None
    return tagged(column, cells.all, sampled)


def _measures(column: Column) -> bool:
    """Whether the words around the numbers make them amounts (共247次), not names (Zone 1)."""
    prefix, unit = column.prefix.removesuffix(":"), column.unit or ""
    if unit and not could_be_unit(unit):
        return False
    labelled = not prefix or prefix != column.prefix
    return labelled or is_known(unit) or bool(unit and not prefix.isascii())


def _variety(values: Floats) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _mostly_numbers(values: Floats, cells: Cells, column: Column) -> bool:
    """Whether the cells are amounts, and those that are none are typos or remarks, not labels."""
    spellings, unread = cells.spellings, np.isnan(values)
    share, variety = cells.share(~unread), _variety(values)
    if cells.share(spellings.str.contains(OPEN_BAND)) > 0.5:
        return False
    if _recurs(cells, spellings.str.contains(LETTERED).to_numpy() & unread):
        return False
    if column.unit and not is_known(column.unit):
        return share >= NEARLY_ALL and variety >= 3 and not _are_labels(cells)
    if variety <= FEW or _are_labels(cells):  # Studio, 4+ or None is then one more level
        has_level = _recurs(cells, unread) or cells.all.str.contains(NOTHING).sum() >= FEWEST_ROWS
        return share >= FEW_NUMBERS_SHARE and not has_level
    return share >= MOSTLY or (share >= 0.5 and variety > 2 * int(unread.sum()))


def _is_text(cells: Cells) -> bool:
    """Whether cells hardly repeat, or are long and varied, as titles and remarks are."""
    filled, variety = cells.all.count(), len(cells.written)
    if variety > NEARLY_ALL * filled:
        return True
    varied = variety > max(50, 0.2 * filled)
    return varied and cells.all.str.len_bytes().cast(pl.Int64).sum() > LONG_TEXT * filled
