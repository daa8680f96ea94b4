"""Zeros that stand for "unknown", as assessors' files have them for floor area and year built.

Taken as amounts, they would be the smallest and oldest homes, selling at ordinary prices. The model
could then not hold that a larger or newer home is worth more.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fitline.auto.codes import FIRST_YEAR
from fitline.data.dataset import Dataset, TableDataset
from fitline.design.design import Design
from fitline.design.histogram import LogHistogram
from fitline.io.schema.codes import is_open_to_guess
from fitline.io.schema.declared import is_chosen
from fitline.io.schema.roles import Schema
from fitline.settings import Settings
from fitline.valuation.prices import nominal_limit
from fitline.valuation.vocabulary import family_of

if TYPE_CHECKING:
    from fitline.io.table import Table

SMALLEST_SHARE = 0.1  # of the homes: a true zero, such as a bare lot, sells for less than these
MIN_ZEROS = 5  # from which that can be told


def with_zeros_missing(rows: Dataset, settings: Settings) -> Dataset:
    """These rows with 0 as a code for missing where it is one and fitline chose the column."""
    if not isinstance(rows, TableDataset):
        return rows
    design, schema = rows.design, rows.schema
    found = rows.table.decide(partial(_unknown_zeros, design))
    codes = {
        column.name: (*column.missing_codes, 0.0)
        for column in design.columns
        if column.name in found
        and is_open_to_guess(column.name, settings)
        and is_chosen(column.name, settings)
    }
    if not codes:
        return rows
    columns = (replace(c, missing_codes=codes.get(c.name, c.missing_codes)) for c in design.columns)
    fields = (replace(f, missing_codes=codes.get(f.name, f.missing_codes)) for f in schema.fields)
    return replace(
        rows, design=replace(design, columns=tuple(columns)), schema=Schema(tuple(fields))
    )


def _unknown_zeros(design: Design, table: "Table") -> list[str]:
    sample = table.sample
    if (prices := sample.numbers.get(design.target.name)) is None:
        return []
    sample = sample.take(prices >= (nominal_limit(LogHistogram.of(prices)) or 0))
    prices, found, areas = sample.numbers[design.target.name], [], {}
    for column in design.columns:
        values = sample.numbers.get(column.name, np.empty(0))
        if (values > 0).sum() > (values == 0).sum():  # most years of renovation are a true 0
            family, known = family_of(column.name, column.unit), values[values > 0]
            if family == "floor_area":
                areas[column.name] = float(np.median(known))
            elif family == "age" and known.min() > FIRST_YEAR and (values == 0).any():
                found.append(column.name)
    if size := max(areas, key=areas.__getitem__, default=None):  # a basement may well be 0
        values = sample.numbers[size]
        smallest = (values > 0) & (values <= np.quantile(values[values > 0], SMALLEST_SHARE))
        zeros = prices[values == 0]
        if len(zeros) >= MIN_ZEROS and np.median(zeros) > np.median(prices[smallest]):
            found.append(size)
    return found
