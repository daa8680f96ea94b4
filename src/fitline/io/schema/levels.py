"""Which spellings in a category are levels of their own, and not typos or gaps."""

import re
from collections import Counter, defaultdict

import polars as pl

from fitline.io.batch import GAP_WORDS, Column, level_key, level_label
from fitline.io.cells.distinct import MANY_SPELLINGS

FEWEST_ROWS = 3  # a spelling in fewer rows may be a typo, however small the table
TYPO_SHARE = 0.2  # of the rows that the usual spelling fills; a typo fills fewer
MAY_BE_LEVEL = re.compile(r"\W+|Na[nt]?")  # spelled as gaps are: the - beside +, or sodium


def category(cells: pl.Series, merges: bool) -> Column:
    """Return the category of these cells. If it `merges`, a rare `north` is a typo for `North`.

    A categorical's levels stay apart however they are spelled, and an Enum's keep their order.
    """
    is_declared = cells.dtype in (pl.Categorical, pl.Enum)
    merges &= not is_declared
    levels = tuple(cells.dtype.categories) if isinstance(cells.dtype, pl.Enum) else ()
    tally = cells.drop_nulls().cast(pl.String).alias("text").value_counts()
    if len(tally) > MANY_SPELLINGS:
        tally = tally.filter(_may_share_keys(tally["text"]))
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for text, rows in (dict.fromkeys(levels, 0) | dict(tally.rows())).items():
        alike[level_key(text)][level_label(text) if merges else text] += rows
    alike.pop("", None)
    verbatim: list[str] = []
    for key, spellings in alike.items():
        if key in GAP_WORDS:
            verbatim += (s for s in spellings if is_declared or MAY_BE_LEVEL.fullmatch(s))
        elif len(spellings) > 1:
            *_rarer, second, usual = sorted(spellings.values())
            if not merges or second >= max(FEWEST_ROWS, TYPO_SHARE * usual):
                verbatim += spellings
    return Column(cells.name, "category", levels=levels, verbatim=tuple(sorted(verbatim)))


def _may_share_keys(spellings: pl.Series) -> pl.Series:
    """Return which spellings may have another's key, or a gap's. It is quicker than `level_key`."""
    folded = spellings.str.normalize("NFKC").str.to_lowercase()
    folded = folded.str.replace_all(r"\s|^0+|\.0+$", "")
    return folded.is_duplicated() | folded.is_in(GAP_WORDS)
