"""Codes for a missing value, such as -999 among ages or 99999 among floor areas."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Column
from fitline.io.names import by_column
from fitline.settings import Settings

# A run of nines, perhaps ending in 8 or 7 as a survey's "refused" does; -888 and -777; -9 and -1.
CODE = re.compile(r"-?9+[987]|-?9{2,}\.9+|-?8{3,}|-?7{3,}|-[19]")
FAR = 3  # a code lies this many times the other values' range away from them
VERY_FAR = 10  # and this many, if it stands in one row only
FEWEST_OTHERS = 10  # fewer values show no range for a code to lie outside of
SMALLEST_LONG_CODE = 97  # so -99 or -999 is a code wherever nothing else is negative


def with_codes(columns: Collection[Column], given: Any) -> list[Column]:
    """Return the columns, with the codes that are `given` by name beside those that they have."""
    codes = by_column(given, {column.name for column in columns})
    return [
        replace(c, missing_codes=tuple(dict.fromkeys(c.missing_codes + codes[c.name])))
        if c.name in codes
        else c
        for c in columns
    ]


def is_open_to_guess(name: str, settings: Settings) -> bool:
    """Whether to look for codes in a column. One with a declared type or codes is known."""
    declared = by_column(settings.types, [name]) or by_column(settings.missing_codes, [name])
    return settings.guess and not declared


def plain(code: float) -> float:
    """Return a code as people write it: -999, not -999.0."""
    return int(code) if code.is_integer() else code


def find_codes(values: Floats, ends: Iterable[float] = ()) -> tuple[float, ...]:
    """Return the codes in a column, given a sample of it and the `ends` of all its values."""
    ends = [*ends, np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)]
    if not (suspects := [end for end in ends if _looks_like_a_code(end)]):
        return ()
    known = values[np.isfinite(values)]
    levels = np.unique(np.append(known, suspects)).tolist()
    codes = {*takewhile(_looks_like_a_code, levels), *takewhile(_looks_like_a_code, levels[::-1])}
    while codes:
        others = known[~np.isin(known, [*codes])]
        doubts = [code for code in codes if not _stands_apart(code, (known == code).sum(), others)]
        if not doubts:
            break
        codes.remove(min(doubts, key=abs))  # it is honest, as 99 is among ages that also have 999
    return tuple(sorted(codes))


def suspect_columns(low: Floats, high: Floats) -> list[int]:
    """Return the indices of the columns whose least or greatest value looks like a code."""
    ends = enumerate(zip(low.tolist(), high.tolist(), strict=True))
    return [index for index, (a, b) in ends if _looks_like_a_code(a) or _looks_like_a_code(b)]


def _looks_like_a_code(value: float) -> bool:
    could_be = value.is_integer() or abs(value) > SMALLEST_LONG_CODE  # spares most the pattern
    return could_be and bool(CODE.fullmatch(f"{value:.15g}"))


def _stands_apart(code: float, count: int, others: Floats) -> bool:
    if len(others) < FEWEST_OTHERS:
        return False
    low, high = others.min(), others.max()
    if low == high:
        return False  # two values are a switch, whatever they are
    if code <= -SMALLEST_LONG_CODE and low >= 0:
        return True
    if code > 0 and np.mean(np.floor(np.unique(others)) % 10 == 9) > 0.5:
        return False  # a price list: 19, 49, 99, 999
    distance = max(low - code, code - high)
    return bool(distance > (FAR if count > 1 else VERY_FAR) * (high - low))
