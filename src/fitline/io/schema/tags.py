"""Telling the columns that only name a row: row numbers and identifiers."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.io.batch import Column
from fitline.io.names import name_words

COUNTER = re.compile(
    r"unnamed:? ?\d*|column1|level 0|#|no|nr|n°|num|number|index|idx|order|obs|rownames?"
    r"|(row|serial|sr|sl|s|record|case|lfd) ?(no|nr|num|number|index)?|序号|行号|序|索引"
)
IDENTIFIER = re.compile(
    r"\b(id|ids|uuid|guid|pid|mls|apn|sku|ref|identifier|phone)\b|(?<![a-z])id$"
    r"|编号|编码|单号|证号|电话|手机号"
)
# Also said of counts and kinds, so these need long values as well.
PERHAPS_IDENTIFIER = re.compile(
    r"((?<!pa)(?<!\bb)id|\b(no|nr|number|key|code|parcel|reference)|#|号)$"
)
STEP = re.compile(
    r"\b(x\d*|t|time|period|trend|step|(day|week|month|quarter|year)s?)\b|[天周月年期]"
)


def tagged(column: Column, cells: pl.Series, width: int) -> Column:
    """The column, marked if its name and its values agree that it names rows."""
    words = name_words(column.name)
    named, counter = IDENTIFIER.search(words), COUNTER.fullmatch(words)
    perhaps = PERHAPS_IDENTIFIER.search(words)
    if column.kind != "number":
        nearly_unique = (named or perhaps) and cells.n_unique() > 0.5 * len(cells)
        return replace(column, kind="text", tag="identifier") if nearly_unique else column
    values = cells.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    values = values[np.isfinite(values)]
    if len(values) < max(3, len(cells) / 2) or (values != np.floor(values)).any():
        return column
    counting = np.mean(np.diff(values) == 1) >= 0.9
    unlikely_measure = len(values) >= 50 and width > 2 and not STEP.search(words)
    if counting and (counter or named or perhaps or (unlikely_measure and values[0] in (0, 1))):
        return replace(column, tag="row_number")
    if not (named or counter or perhaps):
        return column
    variety = len(np.unique(values))
    if counter and words != "column1" and variety == len(values):
        return replace(column, tag="row_number")  # rows were sorted or filtered since
    if named and words != "id" and variety <= 0.5 * len(values):
        return Column(column.name, "category")  # the number of a shop or an estate
    if named or (perhaps and variety > 0.9 * len(values) and _same_length(values)):
        return replace(column, tag="identifier")
    return column


def _same_length(values: np.ndarray) -> bool:
    return bool(values.min() >= 1e4 and len(str(int(values.min()))) == len(str(int(values.max()))))
