"""A bounded random sample of a source's rows, taken in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.dataset import Dataset
from fitline.data.sampling import Reservoir, RowSample, at_most, sample_batches
from fitline.data.splits import training_rows
from fitline.data.tensors import is_table
from fitline.data.threads import add, in_threads
from fitline.design.column_stats import Extent
from fitline.design.encoding import cut, encode
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.schema.roles import make_schema
from fitline.messages import _, ngettext
from fitline.methods.inputs import Job
from fitline.methods.options import settings_from
from fitline.model.influence import Influence, block_influence
from fitline.model.model import Model
from fitline.model.reopening import rows_like
from fitline.valuation.options import SaleOptions
from fitline.valuation.records import HomeDetails
from fitline.valuation.sales import market_rows

HELD_ROWS, HELD_CELLS = 50_000, 2_000_000
DRAWN_ROWS = 5_000
NAMED_ROWS = 5
SEED = 0
MAX_COLUMNS = 2_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Usable rows, in the source's order. Every picture takes one in place of its data."""

    columns: tuple[Column, ...]
    batch: Batch
    indices: Integers  # in the source, from 0
    test: Mask  # the rows that were held out
    total: int  # how many usable rows the source has
    targeted: bool = True  # whether the last column is a target
    fitted: bool = False  # whether the source is the one that the model was fitted on
    influential: Influence | None = None  # of all the rows, those of largest Cook's distance

    @property
    def target(self) -> Floats:
        return self.batch.numbers[self.columns[-1].name]

    def take(self, rows: Mask | Integers) -> "Sample":
        return replace(
            self, batch=self.batch.take(rows), indices=self.indices[rows], test=self.test[rows]
        )

    def thinned(self, most: int = DRAWN_ROWS) -> "Sample":
        """A random sample of this one."""
        return self.take(at_most(most, self.indices, SEED)) if self.batch.size > most else self

    def caption(self) -> str:
        if self.batch.size < self.total:
            return _("A random sample of {count:,} of the {total:,} rows.").format(
                count=self.batch.size, total=self.total
            )
        return ngettext("{count:,} row.", "All {count:,} rows.", self.total).format(
            count=self.total
        )


def sample_for(
    model: Model, data: Any, y: Any = None, weights: Any = None, *, influence: bool = True
) -> Sample:
    """Rows of `data` as `model` reads them. Take one to draw several pictures from one pass."""
    if isinstance(data, Sample):
        return data
    design = model.imputing_design
    if not influence and not is_table(data):  # only leverage needs an array's weights
        design = replace(design, weights=None)
    rows = rows_like(design, data, y, weights, model.settings)
    if model.settings.test_size and rows.count() == model.account.rows_read:
        rows = training_rows(rows, model.settings)
    if HomeDetails.of(model) and is_table(data):  # a deed of 0 has no place beside a fit of logs
        rows = market_rows(model, rows, SaleOptions())
    return sample_of(rows, model, influence=influence and has_leverage(model))


def has_leverage(model: Model) -> bool:
    if any(part.why_no_influence() for part in model.parts):
        return False
    sparse = "" in model.column_map.groups  # its inverse Gram matrix takes no dense rows
    return bool(
        not sparse and model.noise.inverse_gram and model.goodness.rank and model.goodness.df_resid
    )


def sample_of(rows: Dataset, model: Model | None = None, *, influence: bool = False) -> Sample:
    """The rows that `rows.keep` holds out are sampled too, and marked."""
    design, batches = rows.design, rows.batches()
    columns = (*design.columns, design.target)
    work = partial(_from_batch, rows, model if influence else None, _held_rows(columns))
    if influence:
        batches = (run for batch in batches for run in cut(design, batch))
    results = in_threads(partial(work, batch) for batch in batches)
    reservoir, seen, strong = reduce(add, results, (None, None, None))
    sample = _sample(columns, RowSample.of(reservoir))
    marked = replace(sample, test=_is_test(rows, sample.indices))
    if not model:
        return marked
    if seen and seen.count == model.goodness.count:
        extent = model.column_stats.extents[model.target]
        if np.allclose([seen.low, seen.high], [extent.low, extent.high], atol=0):
            return replace(marked, fitted=True, influential=strong and _strongest(strong))
    return sample  # in other data than the model's own, no row was fitted or held out


@checks_guesses
def sample_data(
    data: Any,
    target: Any,
    model: Model | None,
    features: Sequence[str] | None,
    options: dict[str, Any],
) -> Sample:
    """The rows as a model reads them, or as `fit` would, or with no target at all."""
    if model and (options or isinstance(target, str)):
        raise FitlineError(
            _("A model has its own settings, so {names} cannot be given with it.").format(
                names=listing(options or ["target"])
            )
        )
    if isinstance(data, Sample):
        return data
    if model:
        return sample_for(model, data, target, influence=False)
    if target is not None or options.get("formula") or not is_table(data):
        named = {"features": features} if features and is_table(data) else {}
        with Job(data, target, options | named).opened() as problem:
            return sample_of(problem.rows)
    table = open_table(data, settings_from(options))
    columns = tuple(map(table.column, features or make_schema(table, None).named("feature")))
    columns = tuple(column for column in columns if column.kind in ("number", "date"))
    batches = table.batches([column.name for column in columns])
    indexed = ((batch, batch.start + np.arange(batch.size)) for batch in batches)
    drawn = sample_batches(indexed, _held_rows(columns), SEED)
    return replace(_sample(columns, drawn), targeted=False)


def _from_batch(
    rows: Dataset, model: Model | None, most: int, batch: Batch
) -> tuple[Reservoir[Batch], Extent | None, list[Influence] | None]:
    """A sample of the usable rows; and of the training rows, their targets and the strongest."""
    screened = rows.screened
    market = None if screened is None else ~screened[batch.start : batch.start + batch.size]
    # Without its terms, a design still tells the usable rows, and encodes nothing.
    design = rows.design if model else replace(rows.design, terms=())
    block, used, _left_out = encode(design, batch, market)
    trained = ~_is_test(rows, block.indices)
    targets = Extent.of(used.numbers[design.target.name][trained])
    strong = None
    if model and targets:
        strong = [_strongest([block_influence(model, block.take(trained))])]
    return Reservoir.of(used, block.indices, most, SEED), targets, strong


def _is_test(rows: Dataset, indices: Integers) -> Mask:
    return np.zeros(len(indices), bool) if rows.keep is None else ~rows.keep[indices]


def _strongest(parts: list[Influence]) -> Influence:
    """The few rows of largest Cook's distance among all the parts, in their own order."""
    columns = zip(*(part.columns().values() for part in parts), strict=True)
    whole = Influence(*map(np.concatenate, columns))
    count = min(NAMED_ROWS, len(whole.rows))
    top = np.sort(np.argpartition(-whole.cooks_distance, count - 1)[:count])  # NaN comes last
    return Influence(*(values[top] for values in whole.columns().values()))


def _held_rows(columns: tuple[Column, ...]) -> int:
    """How many rows a sample of these columns holds."""
    if len(columns) > MAX_COLUMNS:
        raise FitlineError(
            _("Rows can be drawn with up to {most:,} columns, and these have {count:,}.").format(
                most=MAX_COLUMNS, count=len(columns)
            )
        )
    return min(HELD_ROWS, HELD_CELLS // max(len(columns), 1))


def _sample(columns: tuple[Column, ...], drawn: RowSample | None) -> Sample:
    if not drawn:
        raise FitlineError(
            _("No row can be drawn. Check that {target!r} holds numbers.").format(
                target=columns[-1].name
            )
        )
    return Sample(
        columns, drawn.batch, drawn.indices, np.zeros(drawn.batch.size, bool), drawn.total
    )
