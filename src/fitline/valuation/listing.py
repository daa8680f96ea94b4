"""The list of rows that are screened out or given less weight, each with its reason."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Integers
from fitline.errors import FitlineError, listing
from fitline.formatting import figure, printable, text_table
from fitline.io.batch import Batch
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.names import free_prefix
from fitline.io.notation import Notation
from fitline.io.table import Table
from fitline.io.writing import write_table
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.model import Model
from fitline.options import clash
from fitline.spelling import Option
from fitline.valuation.options import SaleOptions
from fitline.valuation.screened import (
    Rows,
    own_design,
    screening_for,
    summary_of,
    with_model_columns,
)
from fitline.valuation.screening import rule
from fitline.valuation.screening.results import Screening, reason_text

SHOWN_ROWS = 8  # of each reason


@dataclass(frozen=True, eq=False, repr=False)
class ScreenedRows:
    rows_read: int
    rows: pl.DataFrame  # row (from 1), reason, price, plausible_value and weight
    cells: pl.DataFrame  # the same rows, as the data has them
    notation: Notation  # how the data writes its numbers and dates
    notes: list[str]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.rows["reason"]).most_common())

    def frame(self) -> pl.DataFrame:
        """Each row's number and reason, and then its own cells."""
        found = self.rows.drop("price")
        prefix = free_prefix(found.columns, self.cells.columns)
        return found.rename(lambda name: prefix + name).hstack(self.cells)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `frame()` as a .csv, .xlsx or .parquet file."""
        write_table(path, [self.frame()], self.notation)

    def to_dict(self) -> dict[str, Any]:
        rows = self.rows.to_dicts()
        return {
            "rows_read": self.rows_read,
            "counts": self.counts,
            "rows": rows,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        if not (counts := self.counts):
            text = _("None of the {count:,} rows is screened out.").format(count=self.rows_read)
            return "\n".join([text, *map(printable, self.notes)])
        table = [[_("Reason"), _("Data row"), _("Price"), _("Plausible value"), _("Row's weight")]]
        for reason, count in counts.items():
            own = self.rows.filter(reason=reason).head(SHOWN_ROWS)
            for row, _reason, price, plausible, weight in own.iter_rows():
                figures = [f"{row:,}", figure(price, 6), figure(plausible, 6), f"{weight:.2f}"]
                table.append([reason_text(reason), *figures])
            if count > SHOWN_ROWS:
                table.append([_("… {count:,} more").format(count=count - SHOWN_ROWS), *[""] * 4])
        reasons = listing(f"{reason_text(name)} ({count:,})" for name, count in counts.items())
        total = _("Of {count:,} rows: {reasons}.").format(count=self.rows_read, reasons=reasons)
        cure = _("To overrule any, give its data row to {keep_rows} when you fit, value or study.")
        lines = [total, cure.format(keep_rows=Option("keep_rows")), *self.notes]
        return "\n".join([text_table(table), "", *map(printable, lines)])


@checks_guesses
def screen(
    data: Any,
    target: str | None = None,
    *,
    model: Model | None = None,
    assessed: str | None = None,
    keep_rows: Rows = None,
    drop_rows: Rows = None,
    **reading: Any,
) -> ScreenedRows:
    """The rows of `data` that are not market sales, given the column of prices or a model.

    With an automatic model and its own data, the rows that it gave less weight are listed too.
    `assessed` names values that must not help to judge the prices, as in their ratio study.
    """
    if model and (target or assessed):
        raise clash("target" if target else "assessed", "model")
    whole = open_table(data, reading_from(reading, model.settings if model else None))
    options = SaleOptions.checked(
        screen=None if model else True, keep_rows=keep_rows, drop_rows=drop_rows
    )
    if model:
        table, name = with_model_columns(model, whole), model.target
        found = screening_for(model, table, lambda: table.batches(table.columns), options)
    elif target:
        design = own_design(whole, target, assessed)
        table, name = whole, design.target.name
        found = rule.screen(design, lambda: whole.batches(c.name for c in design.needed), options)
    else:
        text = _("Name the column of prices with {target}, or give {model}. There are: {names}.")
        options_named = {"target": Option("target"), "model": Option("model")}
        raise FitlineError(text, **options_named, names=listing(whole.columns, 20))
    rows, notes = _reasons(found, model)
    parts = list(_listed(table, table.columns if model else [name], rows["row"].to_numpy() - 1))
    prices = np.concatenate([part.numbers[name] for part in parts])
    cells = pl.concat([part.raw for part in parts if part.raw is not None], how="diagonal_relaxed")
    rows.insert_column(2, pl.Series("price", prices, nan_to_null=True))
    if model and (lighter := rows["reason"] == "down_weighted").any():
        values = np.concatenate([model.predict(part) for part in parts if part.size])
        by_model = pl.Series(values, nan_to_null=True).round_sig_figs(3)
        rows = rows.with_columns(
            plausible_value=by_model.zip_with(lighter, rows["plausible_value"])
        )
    return ScreenedRows(table.count_rows(), rows, cells, table.notation(), notes)


def _reasons(found: Screening, model: Model | None) -> tuple[pl.DataFrame, list[str]]:
    rows = pl.DataFrame(
        {
            "row": found.indices + 1,
            "reason": pl.Series(found.reasons, dtype=pl.String),
            "plausible_value": pl.Series(found.plausible, nan_to_null=True).round_sig_figs(3),
            "weight": np.zeros(len(found.indices)),
        }
    )
    summary = summary_of(model) if model else None
    if not summary or not len(summary.down_weighted):
        return rows, []
    if summary.checksum != found.checksum:
        text = _(
            "These are not the model's own rows, so those that it gave less weight are not listed."
        )
        return rows, [text]
    indices = summary.down_weighted.astype(np.int64)
    lighter = pl.DataFrame({"row": indices + 1, "weight": summary.weights.astype(float)})
    lighter = lighter.filter(~found.excludes(indices) & ~found.trusts(indices))
    lighter = lighter.with_columns(reason=pl.lit("down_weighted"))
    return pl.concat([rows, lighter], how="diagonal").sort("row"), []


def _listed(table: Table, names: Iterable[str], indices: Integers) -> Iterator[Batch]:
    for batch in table.batches(names, raw=True):
        first, last = np.searchsorted(indices, [batch.start, batch.start + batch.size])
        yield batch.take(indices[first:last] - batch.start)
