"""Telling the columns that only name a row: row numbers and identifiers.

No test here looks at the order of the rows, so a sorted table is judged as a shuffled one is.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Floats, Integers
from fitline.io.batch import Column
from fitline.io.cells.distinct import finite
from fitline.io.names import name_words
from fitline.io.schema.declared import is_named
from fitline.io.schema.sampled import Sampled
from fitline.vocabulary import ADDRESS, COUNTER, IDENTIFIER, PERHAPS_IDENTIFIER, says

MANY_VALUES = 5000  # so many distinct whole numbers may be a sample of a longer count
FEWEST_WITH_HOLES = 10  # fewer numbers with gaps between them may be anything
DENSE = 0.9  # of the whole numbers in its range, that a count holds


def tagged(column: Column, cells: pl.Series, sampled: Sampled) -> Column:
    """Return the column, marked if its name and its values agree that it names rows.

    The name of a column that the user asked for says nothing.
    """
    if is_named(column.name, sampled.settings):
        return column
    words = name_words(column.name)
    named, counter = says(words, IDENTIFIER), says(words, COUNTER)
    perhaps = says(words, PERHAPS_IDENTIFIER)
    if column.kind != "number":
        hinted = named or perhaps or says(words, ADDRESS)
        nearly_unique = hinted and cells.n_unique() > 0.5 * len(cells)
        return replace(column, kind="text", tag="identifier") if nearly_unique else column
    if not (named or counter or perhaps):
        return column
    values = finite(cells)
    if len(values) < max(3, len(cells) / 2) or (values != np.floor(values)).any():
        return column
    distinct, counts = np.unique(values, return_counts=True)
    variety = len(distinct) / len(values)
    if counter and _counts_rows(
        distinct, counts, anonymous=words == "column1" and not sampled.headed
    ):
        return replace(column, tag="row_number")
    is_key = words != "id" and (
        named or (perhaps and words.endswith("id") and _same_length(values))
    )
    if is_key and variety <= 0.5:
        return Column(column.name, "category")  # the number of a shop or an estate
    serial = variety == 1 and (_density(distinct) > DENSE or len(distinct) >= MANY_VALUES)
    if named or is_key or (perhaps and (serial or (variety > 0.9 and _same_length(values)))):
        return replace(column, tag="identifier")
    return column


def _counts_rows(distinct: Floats, counts: Integers, anonymous: bool) -> bool:
    """Whether these are row numbers, perhaps of rows filtered or of tables joined since."""
    unique, from_the_start = counts.max() == 1, 0 <= distinct[0] <= max(1, distinct[-1] / 10)
    many = len(distinct) >= MANY_VALUES
    if anonymous:  # the first column of a file with no header may be anything
        return bool(unique and (_density(distinct) > DENSE or (many and from_the_start)))
    starts_again = len(distinct) >= FEWEST_WITH_HOLES and np.mean(np.diff(counts) == 0) > 0.8
    return bool(unique or (from_the_start and (starts_again or many)))


def _density(distinct: Floats) -> float:
    """Return the share of the whole numbers in their range that occur."""
    return float(len(distinct) / (distinct[-1] - distinct[0] + 1))


def _same_length(values: Floats) -> bool:
    return bool(values.min() >= 1e4 and len(str(int(values.min()))) == len(str(int(values.max()))))
