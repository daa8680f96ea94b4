"""A file of sales, read once and screened, and the list of its rows that are no market sales.

Valuations, rolls and ratio studies all start here.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.data.dataset import Dataset, TableDataset
from fitline.design.design import Design
from fitline.errors import FitlineError, listing
from fitline.formatting import figure
from fitline.io.batch import Batch, Batches, Column
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.names import find_name, free_prefix, locate
from fitline.io.notation import Notation
from fitline.io.schema.roles import make_schema
from fitline.io.table import Table
from fitline.messages import _
from fitline.methods.options import reading_from
from fitline.model.inputs import optional_columns
from fitline.model.model import Model
from fitline.model.results.table import Cells
from fitline.options import clash
from fitline.spelling import Option
from fitline.valuation.options import Rows, SaleOptions, refuse
from fitline.valuation.records import (
    HomeDetails,
    are_homes,
    names_of,
    reason_text,
    reasons_text,
    roles_of,
)
from fitline.valuation.roles import find_roles
from fitline.valuation.screening import REASONS, Screening, screen_rows
from fitline.valuation.tables import SavedTable

MAX_LABELS = 3  # columns that name a sale; more would crowd a grid
SHOWN_ROWS = 8  # of each reason, in the printed list


class Sales:
    """Every row of a file of sales, in memory, with the screening's verdict on each.

    The columns are those of the `model`; or, with no model, the prices in `target`, any `assessed`
    values, and all that help to judge a price. `by` names one more. If `labelled`, the cells that
    name each sale are kept too. The other options are those of `fit`.
    """

    def __init__(
        self,
        data: Any,
        model: Model | None,
        target: str = "",
        assessed: str | None = None,
        by: str | None = None,
        *,
        labelled: bool = False,
        screen: bool | None = None,
        keep_rows: Rows = None,
        drop_rows: Rows = None,
        **reading: Any,
    ) -> None:
        whole = open_table(data, reading_from(reading, model.settings if model else None))
        options = SaleOptions.checked(screen=screen, keep_rows=keep_rows, drop_rows=drop_rows)
        own = [model.target, *model.features] if model else []
        by = by and (find_name(by, own) or whole.column(by).name)
        if model:
            design, table = model.design, with_model_columns(model, whole, by)
            names = list(table.columns)
        else:
            assessed = assessed and _amounts(whole, assessed).name
            design, table = _own_design(whole, target, assessed), whole
            roles = whole.decide(partial(find_roles, design, options, whole.settings.guess))[0]
            names = list(filter(None, {assessed, by, *names_of((*design.needed, *roles.deed))}))
        self.table, self.target, self.assessed = table, design.target.name, assessed
        self.whole, self.options, self._cells = whole, options, dict[str, pl.Series]()
        self.by = table.columns[by] if by else None
        labels = label_columns(model, whole) if model and labelled else []
        # Each of these names a home by itself, as a part of an address does not.
        parts = names_of(roles_of(model).address + roles_of(model).parcel) if model else []
        undated = (name for name in labels if whole.columns[name].kind != "date")
        self.identifiers = [name for name in undated if name not in parts or parts == [name]]

        read = table.batches(names, raw=bool(labels))
        batches = [replace(batch, raw=label_cells(batch.raw, labels)) for batch in read]
        if model:
            self.screening = screening_for(model, table, batches.__iter__, options)
        else:
            found = screen_rows(design, batches.__iter__, options.screen is not False, roles)
            self.screening = found.overruled(options)
        self.batch = Batch.joined(batches)
        self.labels = pl.concat(pl.DataFrame(batch.raw) for batch in batches)

    def cells(self, name: str) -> pl.Series:
        """Return any column of the file as text. It is read when it is first asked for."""
        if name not in self._cells:
            batches = self.whole.batches([], raw=True)
            parts = (pl.DataFrame(label_cells(batch.raw, [name])) for batch in batches)
            self._cells[name] = pl.concat(parts)[name].fill_null("")
        return self._cells[name]

    def require(self, found: Any, name: str) -> None:
        """Refuse the file unless some sale was `found` with an amount in this column."""
        if not np.any(found):
            text = _(
                "{file} has no sale whose {target!r} is a number above zero. Check that column."
            )
            raise FitlineError(text, file=self.table.name, target=name)


def with_model_columns(model: Model, table: Table, other: str | None = None) -> Table:
    """Open the table as the model read its own, with what screening needs and one `other`."""
    columns = [model.design.target, *model.design.columns]
    if absent := dict.fromkeys(c.origin for c in columns if not locate(c, table.columns)):
        raise FitlineError(
            _(
                "{file} lacks columns that the model needs: {absent}. It has {present}. "
                "Use sales with the columns that the model was fitted on, or rename them."
            ),
            file=table.name,
            absent=listing(absent),
            present=listing(table.columns),
        )
    others = [table.columns[other]] if other and other in table.columns else []
    every = {c.name: c for c in (*others, *_judged_by(model, table), *columns)}
    keys = {c.name: c for c in (*optional_columns(model), *roles_of(model).deed)}
    optional = [column for name, column in keys.items() if name not in every]
    return open_table(table, columns=list(every.values()), optional=optional)


def screening_for(model: Model, table: Table, batches: Batches, options: SaleOptions) -> Screening:
    """Screen a table from `with_model_columns` as the model's fit did.

    What the user overruled in the fit holds again, if these are the model's own rows.
    """
    details, fitted = HomeDetails.of(model), SaleOptions.of(model.settings)
    applies = next(s for s in (options.screen, fitted.screen, are_homes(model)) if s is not None)
    design = replace(model.design, columns=tuple(_judged_by(model, table)))
    roles = replace(roles_of(model), deed=()) if options.screen is False else roles_of(model)
    found = screen_rows(design, batches, applies, roles)
    if details and details.screening.checksum == found.checksum:
        found = found.overruled(fitted)
    return found.overruled(options)


def market_rows(model: Model, rows: Dataset, options: SaleOptions) -> Dataset:
    """Return the rows less those that are no market sales. The prices must be in a table."""
    if not (isinstance(rows, TableDataset) and locate(model.design.target, rows.table.columns)):
        refuse(
            _("{option} needs a table. Drop it."),
            **{n: v or None for n, v in vars(options).items()},
        )
        return rows
    table = with_model_columns(model, rows.table)
    found = screening_for(model, table, partial(table.batches, table.columns), options)
    return rows.without(found.indices)


def _judged_by(model: Model, table: Table) -> list[Column]:
    """The columns by which the fit judged prices; else the model's, and a date for bulk sales."""
    details = HomeDetails.of(model)
    if details and details.screening.columns:
        return [column for column in details.screening.columns if locate(column, table.columns)]
    if any(column.kind == "date" for column in model.design.columns):
        return list(model.design.columns)
    return [*model.design.columns, *(c for c in table.columns.values() if c.kind == "date")]


def _amounts(table: Table, name: str) -> Column:
    if (column := table.column(name)).kind != "number":
        numbers = (other.name for other in table.columns.values() if other.kind == "number")
        text = _("Column {name!r} of {file} does not hold amounts. These do: {others}.")
        raise FitlineError(text, name=column.name, file=table.name, others=listing(numbers))
    return column


def _own_design(table: Table, target: str, assessed: str | None) -> Design:
    """For screening with no model: every column that suits, but for the values under study."""
    prices = _amounts(table, target)
    if prices.name == assessed:
        raise FitlineError(_("The assessed values and the prices must be two different columns."))
    roles = {assessed: "left_out"} if assessed else {}
    features = make_schema(table, prices.name, roles=roles).named("feature")
    return Design(prices, tuple(map(table.column, features)), terms=())


def label_columns(model: Model, table: Table) -> list[str]:
    """Find the columns that name a row, such as an address, and that the model does not use."""
    used = {locate(column, table.columns) for column in model.design.needed}
    parcel = [locate(column, table.columns) for column in optional_columns(model)]
    parcel += [n for n in model.table_schema.named("identifier") if n in table.columns]
    others = [
        name
        for name, column in table.columns.items()
        if (column.kind in ("text", "date") or column.tag == "identifier")
        and not (name in used or column.piece or column.tag in ("link", "row_number"))
    ]
    return list(dict.fromkeys(filter(None, parcel + others)))[:MAX_LABELS]


def label_cells(raw: pl.DataFrame | None, names: list[str]) -> pl.DataFrame | None:
    """Return these columns as text. Of several files, one may lack a column."""
    if raw is None or not names:
        return None
    blank = pl.repeat(None, raw.height, dtype=pl.String, eager=True)
    return pl.DataFrame({n: _as_text(raw[n]) if n in raw.columns else blank for n in names})


def label_keys(cells: pl.Series) -> Floats:
    """Return numbers that are equal for equal labels, whatever their case; NaN for a blank."""
    texts = _as_text(cells).str.to_lowercase().str.strip_chars_start("0")
    return np.where((texts.fill_null("") == "").to_numpy(), np.nan, texts.hash().to_numpy())


def _as_text(cells: pl.Series) -> pl.Series:
    """A whole number that was read as a float is written without its ".0"."""
    texts = cells.cast(pl.String)
    return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts.str.strip_chars()


@dataclass(frozen=True, eq=False, repr=False)
class ScreenedRows(SavedTable):
    """The rows that are screened out or given less weight, each with its reason."""

    rows_read: int
    rows: pl.DataFrame  # row (from 1), reason, price, plausible_value and weight
    raw: pl.DataFrame  # the same rows, as the data has them
    notation: Notation
    remarks: Sequence[str] = ()

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.rows["reason"]).most_common())

    def frame(self) -> pl.DataFrame:
        """Each row's number and reason, and then its own cells."""
        found = self.rows.drop("price")
        prefix = free_prefix(found.columns, self.raw.columns)
        return found.rename(lambda name: prefix + name).hstack(self.raw)

    def to_dict(self) -> dict[str, Any]:
        found = {"rows_read": self.rows_read, "counts": self.counts}
        return found | {"rows": self.rows.to_dicts(), "notes": self.remarks}

    def cells(self) -> Cells:
        table = [[_("Reason"), _("Data row"), _("Price"), _("Plausible value"), _("Row's weight")]]
        for reason, count in self.counts.items():
            own = self.rows.filter(reason=reason).head(SHOWN_ROWS)
            for row, _reason, price, plausible, weight in own.iter_rows():
                figures = [str(row), figure(price, 6), figure(plausible, 6), f"{weight:.2f}"]
                table.append([reason_text(reason), *figures])
            if count > SHOWN_ROWS:
                table.append([_("… {count:,} more").format(count=count - SHOWN_ROWS), *[""] * 4])
        return table

    def notes(self) -> list[str]:
        text = _("None of the {count:,} rows is screened out.")
        if self.counts:
            text = _(
                "Of {count:,} rows: {reasons}. To overrule any, give its data row to {keep_rows} "
                "when you fit, value or study."
            )
        named = {"reasons": reasons_text(self.counts), "keep_rows": Option("keep_rows")}
        return [text.format(count=self.rows_read, **named), *self.remarks]


@checks_guesses
def screen(
    data: Any,
    target: str | None = None,
    *,
    model: Model | None = None,
    assessed: str | None = None,
    **options: Any,
) -> ScreenedRows:
    """List the rows of `data` that are not market sales, given the column of prices or a model.

    With an automatic model and its own data, the rows that it gave less weight are listed too.

    assessed: values that must not help to judge the prices, as in their ratio study.
    keep_rows, drop_rows: overrule the screening, as in `fit`.
    """
    if model and (target or assessed):
        raise clash("target" if target else "assessed", "model")
    if not (model or target):
        text = _("Name the column of prices with {target}, or give {model}.")
        raise FitlineError(text, target=Option("target"), model=Option("model"))
    sales = Sales(data, model, target or "", assessed, **options)
    found, remarks = sales.screening, []
    weights = np.where(found.screened, 0.0, np.nan)  # NaN for a row that is not listed
    if model and (details := HomeDetails.of(model)) and len(details.screening.down_weighted):
        if details.screening.checksum == found.checksum:
            lighter = details.screening.down_weighted.astype(np.int64)
            weights[lighter] = details.screening.weights * found.market[lighter]
            weights[found.trusted] = np.nan
            found.plausible[lighter] = model.predict(sales.batch.take(lighter))
        else:
            text = _(
                "These are not the model's own rows, so those that it gave less weight are not "
                "listed."
            )
            remarks.append(text)
    listed = np.isfinite(weights)
    columns = {
        "row": np.flatnonzero(listed) + 1,
        "reason": np.array([*REASONS, "down_weighted"])[found.codes[listed]],  # MARKET is -1
        "price": found.prices[listed],
        "plausible_value": found.plausible[listed],
        "weight": weights[listed],
    }
    rows = pl.DataFrame(columns, nan_to_null=True)
    rows = rows.with_columns(pl.col("plausible_value").round_sig_figs(3))
    batches = sales.table.batches([sales.target], raw=True)
    parts = (batch.take(listed[batch.start :][: batch.size]) for batch in batches)
    raw = pl.concat((pl.DataFrame(part.raw) for part in parts), how="diagonal_relaxed")
    return ScreenedRows(len(listed), rows, raw, sales.table.notation(), remarks)
