"""Zeros that stand for "unknown", as assessors' files have them for floor area, rooms and age.

Taken as amounts, they would be the smallest and oldest homes, selling at ordinary prices. The model
could then not hold that a larger or newer home is worth more.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.auto.codes import FIRST_YEAR
from fitline.data.dataset import Dataset, TableDataset
from fitline.design.design import Design
from fitline.design.histogram import LogHistogram
from fitline.io.schema.codes import is_open_to_guess
from fitline.io.schema.declared import is_chosen
from fitline.settings import Settings
from fitline.valuation.keys import keys_of, sharing
from fitline.valuation.prices import nominal_limit
from fitline.valuation.records import SaleRoles, names_of
from fitline.valuation.vocabulary import Word, family_of, says

if TYPE_CHECKING:
    from fitline.io.table import Table

SMALLEST_SHARE = 0.1  # of the homes: a true zero, such as a bare lot, sells for less than these
MIN_ZEROS = 5  # from which that can be told
UNRECORDED = 0.9  # of a quarter's sales with a zero, from which the column was not recorded then
RECORDED = 0.25  # of the other sales; with more zeros, too many true ones would be lost
MIN_SPELL = 20  # sales in such quarters, which chance would not give


def with_zeros_missing(rows: Dataset, settings: Settings, roles: SaleRoles) -> Dataset:
    """These rows with 0 as a code for missing where it is one and fitline chose the column."""
    if not isinstance(rows, TableDataset):
        return rows
    design, schema = rows.design, rows.schema
    found = rows.table.decide(partial(_unknown_zeros, design, roles))
    codes = {
        column.name: (*column.missing_codes, 0.0)
        for column in design.columns
        if column.name in found
        and is_open_to_guess(column.name, settings)
        and is_chosen(column.name, settings)
    }
    columns = (replace(c, missing_codes=codes.get(c.name, c.missing_codes)) for c in design.columns)
    fields = (replace(f, missing_codes=codes.get(f.name, f.missing_codes)) for f in schema.fields)
    return replace(
        rows,
        design=replace(design, columns=tuple(columns)),
        schema=replace(schema, fields=tuple(fields)),
    )


def _unknown_zeros(design: Design, roles: SaleRoles, table: "Table") -> list[str]:
    sample = table.sample
    if (prices := sample.numbers.get(design.target.name)) is None:
        return []
    # A cellar on a flat's deed has the flat's price, and yet its 0 is true.
    is_alone = sharing(keys_of(sample, names_of(roles.deed))) == 1
    is_sale = is_alone & (prices >= (nominal_limit(LogHistogram.of(prices)) or 0))
    sample = sample.take(is_sale)
    prices, found = sample.numbers[design.target.name], []
    for column in design.columns:
        name = column.name
        values = sample.numbers.get(name, np.empty(0))
        zeros, known = values == 0, values[values > 0]
        if not (zeros.any() and len(known)):
            continue
        if (
            roles.date
            and says(name, Word.DESIRABLE)
            and _in_spells(zeros, sample.numbers[roles.date])
        ):
            found.append(name)
        elif len(known) <= zeros.sum():  # most years of renovation are a true 0
            continue
        elif family_of(name, column.unit) == "age" and known.min() > FIRST_YEAR:
            found.append(name)
        elif name == roles.size and zeros.sum() >= MIN_ZEROS:  # a basement may well be 0
            smallest = (values > 0) & (values <= np.quantile(known, SMALLEST_SHARE))
            if np.median(prices[zeros]) > np.median(prices[smallest]):
                found.append(name)
    return found


def _in_spells(zeros: Mask, dates: Floats) -> bool:
    """Whether nearly every sale has a zero in some quarters of a year, and few have in the rest."""
    quarters = np.unique(np.floor(4 * dates), return_inverse=True)[1]
    blank = (np.bincount(quarters, zeros) > UNRECORDED * np.bincount(quarters))[quarters]
    return bool(MIN_SPELL <= blank.sum() < len(blank) and zeros[~blank].mean() < RECORDED)
