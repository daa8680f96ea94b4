"""A file of plans: a row for each, a column for each channel, and perhaps their names."""

from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.io.batch import Batch
from fitline.io.inputs import open_table
from fitline.io.names import locate
from fitline.media.inputs.cells import refuse_rows
from fitline.media.inputs.spend import check_readable
from fitline.media.market import market_of
from fitline.media.records import about
from fitline.media.surface import Surface
from fitline.messages import _
from fitline.settings import Settings

MAX_PLANS = 1_000


class ProposedPlans(NamedTuple):
    """The plans of a file, as rows that the model can predict."""

    names: list[str]
    spend: Floats  # (plans, channels)
    rows: Batch  # for each plan and region, with all of the model's columns
    columns: list[str]  # those that the plans gave
    warnings: list[str]


def read_plans(surface: Surface, plans: Any, reading: Settings) -> ProposedPlans:
    whole, columns = open_table(plans, reading), surface.model.design.columns
    fields = dict.fromkeys(column.origin for column in whole.columns.values())
    market = market_of(surface.model.design)
    columns = tuple(c for c in columns if c.name != market.region)
    given = [c for c in columns if c.name in surface.channels or locate(c, fields)]
    if not whole.complete or whole.sample.size > MAX_PLANS:
        text = _("{file} holds more than {most:,} plans. Use 'fitline predict' for so many.")
        raise FitlineError(text, file=whole.name, most=MAX_PLANS)
    parts = list(open_table(whole, reading, given).batches([c.name for c in given], raw=True))
    read = Batch.joined(parts)
    spend = np.column_stack([read.numbers[name] for name in surface.channels])
    text = _(
        "{file} has no usable amount for {name!r} in data row {row}. Write a number of 0 or more."
    )
    for name, amounts in zip(surface.channels, spend.T, strict=True):
        refuse_rows(~np.isfinite(amounts) | (amounts < 0), text, file=whole.name, name=name)
    check_readable(read, read.unreadable, whole.name)
    rows, others = surface.rows(surface.cells(spend)), {c.name for c in given} - {*surface.channels}
    conditions = read.select(others).take(np.arange(read.size).repeat(len(surface.held)))
    rows.numbers |= conditions.numbers
    rows.levels |= conditions.levels
    used = {locate(column, fields) for column in given}
    spare = [field for field in fields if field not in used]
    label = next((f for f in spare if f in whole.sample.levels), spare[0] if spare else None)
    cells = [cell for part in parts for cell in _cells(part, label)]
    names = [str(index if cell is None else cell) for index, cell in enumerate(cells, 1)]
    warnings = [note.describe() for note in whole.notes]
    unused = [field for field in spare if field != label]
    warnings += about(unused, _("The model has no use for these columns: {names}."))
    flags = surface.model.predict_interval(rows).marks
    odd = [f.partition(":")[2] for f in flags if f.startswith(("unseen_level", "missing"))]
    text = _("Some plans have a gap or a new level in {names}, and are less sure than shown.")
    warnings += about(odd, text)
    return ProposedPlans(names, spend, rows, [column.name for column in given], warnings)


def _cells(batch: Batch, field: str | None) -> list[Any]:
    if batch.raw is None or field not in batch.raw.columns:
        return [None] * batch.size
    return batch.raw[field].to_list()
