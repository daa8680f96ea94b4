"""The record of an automatic fit: its ingredients, and its errors beside plain least squares'."""

import numpy as np

from fitline.arrays import Floats
from fitline.auto.all_rows import RowResiduals
from fitline.auto.calibration import Calibration
from fitline.auto.encoding import Encoding
from fitline.auto.records import AutoDetails, HeldOutErrors, Ingredient
from fitline.auto.sample import TrialSample
from fitline.auto.search import Search
from fitline.auto.shrinkage import LARGEST_VARIANCE
from fitline.auto.terms import Candidate, categories, numbers
from fitline.auto.trial import Trial
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Factor, Term

KINDS = (
    *("lines", "curves", "levels", "interactions", "slopes", "location", "neighbours"),
    *("map_slopes", "index", "local_trends"),
)
KIND_OF_FAMILY = {"labels": "levels", "pairs": "interactions", "trend": "index", "season": "index"}


def details_of(
    calibration: Calibration,
    search: Search,
    whole: ColumnStats,
    directions: dict[str, int],
    held_out: RowResiduals,
) -> AutoDetails:
    """Return what the search chose and gained. `whole` has the levels of all the rows."""
    trial, roles, sample = calibration.trial, search.roles, search.sample
    design, names = trial.encoding.design, [column.name for column in search.base.columns]
    columns: dict[str, set[str]] = {kind: set() for kind in KINDS}
    for candidate in trial.encoding.candidates:
        term, kind = candidate.term, KIND_OF_FAMILY.get(candidate.family, candidate.family)
        shown = term.factors[kind == "map_slopes"].columns
        columns[kind].update(term.columns if kind in ("interactions", "levels") else shown)
    columns["lines"] -= columns["curves"]
    target = sample.batch.numbers[design.target.name]
    groups = trial.encoding.categories().items()
    unfitted = {name: len(whole.counts[name]) - len(group.indices) for name, group in groups}
    return AutoDetails(
        design.transform or "plain",
        tuple(
            Ingredient(kind, tuple(name for name in names if name in found))
            for kind, found in columns.items()
            if found
        ),
        _errors(design.restore(trial.encoding.block.y - calibration.residuals), target),
        _errors(target - _least_squares(search.base, sample).held_out[0], target),
        rows=sample.batch.size,
        repeats=sample.repeats,
        outliers=int(held_out.is_far.sum()),
        directions=directions,
        crowded=tuple(name for name in names if name not in design.terms_with),
        unfitted_levels={name: count for name, count in unfitted.items() if count > 0},
        codes=tuple(name for name in roles.codes if name in design.terms_with),
        date=roles.date,
        district=roles.district,
    )


def _least_squares(plain: Design, sample: TrialSample) -> Trial:
    """The fit without `auto`, as the limit of a vanishing penalty."""
    known = numbers(plain.columns, sample.batch)
    lines = [
        Candidate(Term((Factor("", (name,)),)), "lines", float(number.known.var()))
        for name, number in known.items()
    ]
    encoding = Encoding.of(plain, sample.batch, lines + categories(plain.columns, known))
    free = dict.fromkeys(encoding.indices, LARGEST_VARIANCE)
    return Trial.fit(encoding, np.ones(sample.batch.size), free, steps=0)


def _errors(predicted: Floats, target: Floats) -> HeldOutErrors:
    errors = np.abs(predicted - target)
    median = 100 * float(np.median(errors / target)) if target.min() > 0 else None
    return HeldOutErrors(float(np.sqrt(np.mean(errors.clip(max=1e150) ** 2))), median)
