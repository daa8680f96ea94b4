"""A bounded random sample of a source's rows, taken in one pass."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.data.dataset import Dataset
from fitline.data.sampling import Reservoir, at_most
from fitline.data.splits import training_rows
from fitline.data.tensors import is_table
from fitline.data.threads import add, in_threads
from fitline.design.encoding import cut, encode
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.guessing import checks_guesses
from fitline.io.inputs import open_table
from fitline.io.schema.roles import make_schema
from fitline.messages import _, ngettext
from fitline.methods.inputs import Job
from fitline.methods.options import settings_from
from fitline.model.influence import block_influence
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
    influential: "Sample | None" = None  # of all the rows, those of largest Cook's distance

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
    design = rows.design
    work = partial(_from_batch, rows, model if influence else None)
    batches = rows.batches()
    if influence:
        batches = (run for batch in batches for run in cut(design, batch))
    sample, seen = _gathered((*design.columns, design.target), batches, work)
    if model and seen.trained == model.goodness.count:
        extent, ends = model.column_stats.extents[model.target], [seen.low, seen.high]
        if np.allclose(ends, [extent.low, extent.high], atol=0):
            return replace(sample, fitted=True)
    # In other data than the model's own, no row was fitted or held out.
    return replace(sample, test=sample.test & (model is None), influential=None)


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

    def work(batch: Batch) -> tuple[Sample, _TrainingRows]:
        indices = batch.start + np.arange(batch.size)
        return Sample((), batch, indices, np.zeros(batch.size, bool), batch.size), _TrainingRows()

    batches = table.batches([column.name for column in columns])
    return replace(_gathered(columns, batches, work)[0], targeted=False)


@dataclass(frozen=True)
class _TrainingRows:
    """Enough about the training rows to tell whether they are a model's own."""

    trained: int = 0
    low: float = np.inf
    high: float = -np.inf
    cooks: tuple[float, ...] = ()  # of the rows in `Sample.influential`

    def __add__(self, other: "_TrainingRows") -> "_TrainingRows":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _TrainingRows(self.trained + other.trained, low, high, self.cooks + other.cooks)


def _from_batch(rows: Dataset, model: Model | None, batch: Batch) -> tuple[Sample, _TrainingRows]:
    keep, screened = rows.keep, rows.screened
    market = None if screened is None else ~screened[batch.start : batch.start + batch.size]
    # Without its terms, a design still tells the usable rows, and encodes nothing.
    design = rows.design if model else replace(rows.design, terms=())
    block, used, _left_out = encode(design, batch, market)
    indices = block.indices
    test = np.zeros(len(indices), bool) if keep is None else ~keep[indices]
    sample = Sample((), used, indices, test, len(indices))
    known = used.numbers[design.target.name][~test]
    seen = _TrainingRows(len(known), known.min(initial=np.inf), known.max(initial=-np.inf))
    if not model or not len(known):
        return sample, seen
    cooks = np.nan_to_num(block_influence(model, block).cooks_distance)
    top = _lowest(np.where(test, np.inf, -cooks), min(NAMED_ROWS, len(known)))
    return replace(sample, influential=sample.take(top)), replace(seen, cooks=tuple(cooks[top]))


def _gathered(
    columns: tuple[Column, ...],
    batches: Iterable[Batch],
    work: Callable[[Batch], tuple[Sample, _TrainingRows]],
) -> tuple[Sample, _TrainingRows]:
    if len(columns) > MAX_COLUMNS:
        raise FitlineError(
            _("Rows can be drawn with up to {most:,} columns, and these have {count:,}.").format(
                most=MAX_COLUMNS, count=len(columns)
            )
        )
    most = min(HELD_ROWS, HELD_CELLS // max(len(columns), 1))

    def sampled(batch: Batch) -> tuple[Reservoir[Sample], list[Sample], _TrainingRows]:
        part, seen = work(batch)
        strong = [part.influential] if part.influential else []
        return Reservoir.of(part, part.indices, most, SEED), strong, seen

    strong: list[Sample]
    results = in_threads(partial(sampled, batch) for batch in batches)
    reservoir, strong, seen = reduce(add, results, (None, [], _TrainingRows()))
    if not reservoir or not reservoir.total:
        raise FitlineError(
            _("No row can be drawn. Check that {target!r} holds numbers.").format(
                target=columns[-1].name
            )
        )
    sample = replace(_joined(columns, reservoir.rows()), total=reservoir.total)
    if strong:
        top = _lowest(-np.array(seen.cooks), NAMED_ROWS)
        sample = replace(sample, influential=_joined(columns, strong).take(top))
    return sample, seen


def _joined(columns: tuple[Column, ...], parts: list[Sample]) -> Sample:
    return Sample(
        columns,
        Batch.joined([part.batch for part in parts]),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.test for part in parts]),
        sum(part.total for part in parts),
    )


def _lowest(values: Any, count: int) -> Integers:
    """The indices of the `count` lowest values, in their own order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.sort(np.argpartition(values, count)[:count])
