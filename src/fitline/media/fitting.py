"""`fit(channels=…)`: a media model for someone who knows their channels, and no formula."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from fitline.arrays import Mask
from fitline.data.connecting import is_dask
from fitline.data.dataset import Progress
from fitline.data.sampling import at_most
from fitline.data.splits import held_out
from fitline.data.tensors import is_table
from fitline.design.encoding import encode
from fitline.errors import FitlineError
from fitline.io.account import Account
from fitline.media.estimator.building import CellDataset, ModelBuilder
from fitline.media.estimator.candidates import KEPT
from fitline.media.estimator.recording import media_details
from fitline.media.inputs.options import NAMES, MediaOptions
from fitline.media.inputs.table import MarketTable, read_market
from fitline.messages import _
from fitline.methods.options import keywords, settings_from
from fitline.methods.validation import validated
from fitline.model.model import Model
from fitline.options import clash
from fitline.settings import ReadOptions, Settings
from fitline.spelling import Option

# Of `fit`'s other options, those that a media model takes.
ACCEPTED = {"features", "exclude", "include", "weights", "missing", "test_size", "test_latest"}
ACCEPTED |= {"seed", *(field.name for field in fields(ReadOptions))}
MAX_UNDATED_ROWS = 20_000  # a larger table without dates is sampled


def fit_media(
    data: Any, target: Any, options: dict[str, Any], progress: Progress | None = None
) -> Model:
    """`options` are the keywords that were given to `fit`."""
    media = MediaOptions(**{name: options.pop(name) for name in NAMES if name in options})
    settings = _settings(data, target, options)
    table = read_market(data, settings, media, progress)
    usable, training, account = _rows(table, settings)
    builder = ModelBuilder(table, settings, media, usable & training)
    if not builder.has_enough_rows:
        raise FitlineError(
            _("{count:,} channels need at least {least:,} rows, and there are {rows:,} to fit."),
            count=len(table.channels),
            least=builder.least_rows,
            rows=np.count_nonzero(builder.fitted),
        )
    findings = builder.findings(table.channels, KEPT)
    model = builder.model(table.channels, findings.estimates)
    details = media_details(builder, model, findings)
    model = replace(model, account=account, notes=table.notes, details=details)
    if settings.test_size is None:
        return model
    batch = table.cells.batch.take(usable)
    return validated(model, CellDataset(design=model.design, batch=batch, keep=training[usable]))


def _settings(data: Any, target: Any, options: dict[str, Any]) -> Settings:
    if not isinstance(target, str | int) or not is_table(data):
        raise FitlineError(_("Name the target and at least one channel, among a table's columns."))
    if is_dask(data):
        from fitline.data.cluster import not_distributed

        raise not_distributed(str(Option("channels")))
    if not isinstance(options.get("weights", ""), str):
        text = _("With {channels}, give {weights} as the name of a column.")
        raise FitlineError(text, channels=Option("channels"), weights=Option("weights"))
    for name, value in options.items():
        if name not in keywords() and name not in ("cluster", "device"):
            settings_from({name: value})  # says that there is no such option
        if name not in ACCEPTED and value != keywords().get(name, (None, None))[1]:
            raise clash("channels", name)
    return settings_from({"missing": "keep"} | options | {"target": str(target)})


def _rows(table: MarketTable, settings: Settings) -> tuple[Mask, Mask, Account]:
    """The cells that can be used, those not held out, and what became of each row of the table."""
    cells, design = table.cells, table.design(settings)
    reasons = encode(design, cells.batch)[2] | {("no_spend", ""): table.uncovered}
    usable = ~np.any(list(reasons.values()), axis=0)
    if not cells.clock and usable.sum() > MAX_UNDATED_ROWS:
        rows, usable = np.flatnonzero(usable), np.zeros_like(usable)
        usable[rows[at_most(MAX_UNDATED_ROWS, rows, settings.seed)]] = True
        reasons["not_sampled", ""] = ~usable
    training = np.ones(cells.batch.size, bool)
    if settings.test_size is not None:
        training = ~held_out(CellDataset(design=design, batch=cells.batch), settings)
        reasons["held_out", ""] = ~training
    source, members = table.source, cells.members
    masks = {} if source.excluded is None else {("where", ""): source.excluded}
    masks["no_place", ""] = members < 0
    masks |= {key: mask[members] for key, mask in reasons.items() if key not in masks}
    taken = np.zeros(source.size, bool)  # a row counts under the first reason that it has
    for key, mask in masks.items():
        masks[key], taken = mask & ~taken, taken | mask
    needed = [column.name for column in design.needed]
    return usable, training, Account.of(source.select(needed), masks)
