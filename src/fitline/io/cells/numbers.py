"""Numbers as people write them: `1.250.000 €`, `$1,167`, `89.5平米`, `(12)`, `两`."""

import re
from collections import Counter
from dataclasses import replace
from unicodedata import numeric

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.io.batch import Column, Decimal
from fitline.io.cells.distinct import OpenNotation, Parsed, by_row, distinct, tidy
from fitline.io.cells.units import SCALES, Affixes, factor, measure, read_affixes, unit_in_name
from fitline.messages import _
from fitline.spelling import Option

POWER = "(?:[eE][-+]?[0-9]+)?"
CELL = (
    r"^(?<before>[^0-9]*[a-zA-Z]\.|[^0-9]*?)"  # the point of Rs.250 is no decimal mark
    rf"(?<digits>(?:[0-9]+(?:[.,'’ ][0-9]+)*\.?|[.,][0-9]+){POWER})"
    r"(?<after>[^0-9]*)$"
)
LEAD = "[1-9][0-9]{0,2}"
# A number with a power of ten has no thousands, so the comma of 1,946E+03 is its decimal mark.
WITH_POINT = (
    rf"^(?:[0-9]*(?:\.[0-9]*)?{POWER}"
    rf"|{LEAD}(?:(?:,[0-9]{{2,3}})*,[0-9]{{3}}|(?:['’ ][0-9]{{3}})+)(?:\.[0-9]*)?)$"
)
WITH_COMMA = rf"^(?:[0-9]*(?:,[0-9]+)?{POWER}|{LEAD}(?:[.'’ ][0-9]{{3}})+(?:,[0-9]+)?)$"
ACCOUNTANTS_ZERO = r"^(\p{Sc}) ?-$|^- ?(\p{Sc})$"
EITHER_WAY = rf"^{LEAD}[.,][0-9]{{3}}$"  # the only form that the decimal mark changes
BOUNDS = ("<", ">", "<=", ">=", "≤", "≥")  # "< 10%" is not 10%, however many cells say so
DURATION = r"([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])(\.[0-9]+)?"
FRACTION = r"([0-9]{0,6}) ?([¼½¾])([^0-9]*)"
LARGE_SCALES = "|".join(word for word, size in SCALES.items() if size > 1 and not word.isascii())
IN_PARTS = rf"^(?:{DURATION}|{FRACTION})$|[0-9] ?(?:{LARGE_SCALES}) ?[0-9]"


def _chinese_numbers() -> dict[str, str]:
    ones = ["", *"一二三四五六七八九"]
    tens = ["", "十", *(f"{digit}十" for digit in ones[2:])]
    return {tens[n // 10] + ones[n % 10]: str(n) for n in range(1, 100)} | {"零": "0", "两": "2"}


TRUTHS = {"true": "1", "True": "1", "TRUE": "1", "false": "0", "False": "0", "FALSE": "0"}
SPELLED = _chinese_numbers() | TRUTHS


def split_numbers(tidied: pl.Series) -> pl.DataFrame:
    """Return each cell's digits, the text around them, and whether each decimal mark can read them.

    The Swiss 980.- is a price with no cents, and an accountant's $- is zero.
    """
    if tidied.str.contains_any(["-", "—"]).any():
        tidied = tidied.str.replace(r"([0-9])\.[-—]+( |$)", "${1}${2}")
        tidied = tidied.str.replace(ACCOUNTANTS_ZERO, "${1}0${2}")
    parts = _in_one_unit(tidied.replace(SPELLED)).str.extract_groups(CELL).struct.unnest()
    # T3 176 m² holds two numbers.
    glued = pl.col("before").str.contains("[A-Za-z]$") & (pl.col("after") != "")
    digits = pl.when(~(glued & pl.col("digits").str.contains(" "))).then(pl.col("digits"))
    return parts.select(
        digits,
        around=pl.col("before") + "0" + pl.col("after"),
        point=digits.str.contains(WITH_POINT).fill_null(False),
        comma=digits.str.contains(WITH_COMMA).fill_null(False),
    )


def _in_one_unit(cells: pl.Series) -> pl.Series:
    """Return the cells with each amount that is written in several parts added up."""
    parted = cells.filter(cells.str.contains(IN_PARTS)).to_list()
    return cells.replace({cell: _added_up(cell) for cell in parted}) if parted else cells


def _added_up(cell: str) -> str:
    """Rewrite `1億2000万円` as `12000万円`, `0:02:35` as `155 sec`, and `3½` as `3.5`."""
    if time := re.fullmatch(DURATION, cell):
        return f"{3600 * int(time[1]) + 60 * int(time[2]) + int(time[3])}{time[4] or ''} sec"
    if part := re.fullmatch(FRACTION, cell):
        return f"{int(part[1] or 0) + numeric(part[2])}{part[3]}"
    before, *rest = re.split(r"([0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,15})", cell)
    counts = [int(digits.replace(",", "")) for digits in rest[::2]]
    *larger, last = [measure(unit) for unit in rest[1::2]]
    if any(scale.of for scale in larger) or (last.of and not last.is_money):
        return cell
    sizes = [scale.size for scale in (*larger, last)]
    if not rest[-1].strip() and counts[-1] * 10 < sizes[-2]:
        return cell  # 1万5 is short for 1万5千, and 3억 5,000 for 3억 5,000만
    if any(
        count * size >= above
        for count, size, above in zip(counts[1:], sizes[1:], sizes, strict=False)
    ):
        return cell
    total = sum(count * round(size / last.size) for count, size in zip(counts, sizes, strict=True))
    return f"{before}{total}{rest[-1]}"


def shown_decimal(parts: pl.DataFrame) -> Decimal | None:
    """Return the decimal mark that most cells leave no doubt about."""
    ordinals = parts["digits"].str.ends_with(".").sum()  # the point of "3. Stock" shows nothing
    lead = int(parts["point"].sum()) - int(parts["comma"].sum()) - int(ordinals)
    return None if lead == 0 else "." if lead > 0 else ","


def doubtful(parts: pl.DataFrame) -> pl.DataFrame:
    return parts.filter(parts["digits"].str.contains(EITHER_WAY))


def decimal_or_refuse(parts: pl.DataFrame, name: str) -> Decimal:
    """Return the decimal mark that the cells show. Ask for it if they do not, and it matters."""
    if shown := shown_decimal(parts):
        return shown
    if cells := doubtful(parts)["digits"].head(1).to_list():
        raise OpenNotation(
            _(
                "Column {name!r} has {cell}, which may be {small} or {large}, and no other "
                "cell shows which. Name the decimal mark with {point} or {comma}"
            ),
            name=name,
            cell=cells[0],
            small=float(cells[0].replace(",", ".")),
            large=cells[0][:-4] + cells[0][-3:],
            point=Option("decimal", "."),
            comma=Option("decimal", ","),
        )
    return "."


def bare_values(parts: pl.DataFrame, decimal: Decimal) -> Floats:
    digits, point, comma = pl.col("digits"), pl.col("point"), pl.col("comma")
    plain = (
        pl.when(comma if decimal == "," else comma & ~point)
        .then(digits.str.replace_all("[.'’ ]", "").str.replace(",", ".", literal=True))
        .when(point)
        .then(digits.str.replace_all("[,'’ ]", ""))
    )
    return parts.select(plain.cast(pl.Float64, strict=False)).to_series().to_numpy()


def _distinct_affixes(parts: pl.DataFrame) -> tuple[list[Affixes], np.ndarray]:
    arounds, codes = distinct(parts["around"])
    return [read_affixes(*around.split("0")) for around in arounds.to_list()], codes


def is_money(parts: pl.DataFrame) -> bool:
    """Whether any cell is in a currency's own unit, and not in its thousands or millions."""
    measures = (measure(one.unit) for one in _distinct_affixes(parts)[0])
    return any(found.is_money and found.size == 1 for found in measures)


def values_of(parts: pl.DataFrame, column: Column) -> Floats:
    """Return the cells in the column's unit, NaN where they are not numbers of that unit."""
    affixes, codes = _distinct_affixes(parts)
    factors = np.array([*(factor(one, column) for one in affixes), None], float)
    decimal = column.decimal or decimal_or_refuse(parts, column.name)
    values: Floats = bare_values(parts, decimal) * factors[codes]
    return values


def read_numbers(cells: pl.Series, column: Column) -> Parsed:
    """Read text as numbers. Only what a plain cast cannot read goes through the full grammar."""
    plain = cells.str.strip_prefix(column.prefix) if column.prefix else cells
    plain = plain.str.strip_suffix(column.unit) if column.unit else plain
    if column.decimal != ".":
        plain = plain.set(plain.str.contains(".", literal=True), None)
    if column.decimal == ",":
        plain = plain.str.replace(",", ".", literal=True)
    cast = plain.cast(pl.Float64, strict=False)
    if cast.null_count() == cells.null_count():
        return Parsed(cast.to_numpy())
    rest = (cast.is_null() & cells.is_not_null()).arg_true().to_numpy()
    spellings, codes = distinct(cells.gather(rest))
    tidied = tidy(spellings)
    found = values_of(split_numbers(tidied), column)
    infinite = tidied.cast(pl.Float64, strict=False).to_numpy()
    parsed = by_row(np.where(np.isinf(infinite), infinite, found), tidied, codes)
    values = cast.to_numpy(writable=True)
    values[rest] = parsed.values
    unreadable = np.zeros(len(values), bool)
    unreadable[rest] = parsed.unreadable
    return Parsed(values, unreadable)


def with_unit(column: Column, parts: pl.DataFrame, counts: np.ndarray) -> Column:
    """Return the column with the unit that most of its cells show."""
    affixes, codes = _distinct_affixes(parts)
    rows = np.bincount(codes + 1, counts, len(affixes) + 1)[1:]
    tally: Counter[tuple[str, str]] = Counter()
    for one, count in zip(affixes, rows, strict=True):
        if not one.prefix.endswith(BOUNDS):
            tally[one.prefix, one.unit] += int(count)
    bare = tally.pop(("", ""), 0)
    if not tally:
        return column
    (prefix, unit), count = tally.most_common(1)[0]
    size, of = measure(unit)
    if bare and size != 1 and (not of or measure(unit).is_money):
        # 350 beside 420万 is in 万, but 8000 beside 1.2万 is in ones: the nearer reading wins.
        values = np.abs(bare_values(parts, column.decimal or "."))
        plain, marked = (
            _typical(values[np.isin(codes, [i for i, d in enumerate(affixes) if d.unit == u])])
            for u in ("", unit)
        )
        if abs(plain - marked - np.log(size)) < abs(plain - marked) and column.scale is None:
            return replace(column, scale=1.0, unit=of or None)
        if count < bare:
            return replace(column, scale=column.scale or size)
    return replace(column, prefix=prefix, unit=unit or None) if count >= bare else column


def _typical(values: Floats) -> float:
    positive = values[values > 0]
    return float(np.log(np.median(positive))) if positive.size else 0.0


def number_column(name: str, decimal: Decimal | None = ".") -> Column:
    """Return a column of plain numbers. A heading such as `价格（万元）` tells what 1 is worth."""
    unit = unit_in_name(name)
    found = measure(unit) if unit else None
    scale = found.size if found and (found.is_money or not found.of) else None
    return Column(name, "number", scale=scale, decimal=decimal)
