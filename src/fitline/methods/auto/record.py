"""The account of a choice: its ingredients, and its errors beside plain least squares'."""

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design, Factor, Term
from fitline.methods.auto.calibration import Calibration
from fitline.methods.auto.encoding import Encoding
from fitline.methods.auto.sample import Sample
from fitline.methods.auto.shrinkage import LARGEST_VARIANCE
from fitline.methods.auto.terms import Candidate, categories, numbers
from fitline.methods.auto.trial import Trial
from fitline.model.choice import AutoDetails, Errors, Ingredient

KINDS = ("lines", "curves", "levels", "interactions", "slopes", "location", "trend")
FAR = 4  # usual errors from the fit, where a row keeps about a fifth of its weight


def choice_of(calibration: Calibration, plain: Design, sample: Sample) -> AutoDetails:
    trial, design = calibration.trial, calibration.trial.encoding.design
    dates = {column.name for column in design.columns if column.kind == "date"}
    columns: dict[str, set[str]] = {kind: set() for kind in KINDS}
    for candidate in trial.encoding.candidates:
        term, kind = candidate.term, candidate.family.replace("labels", "levels")
        if kind in ("lines", "curves") and term.columns[0] in dates:
            kind = "trend"
        columns[kind].update(term.categories or term.columns)
    columns["lines"] -= columns["curves"]
    names = [column.name for column in design.columns]
    used = {name for term in design.terms for name in term.columns}
    target = sample.batch.numbers[design.target.name]
    return AutoDetails(
        design.transform or "plain",
        tuple(
            Ingredient(kind, tuple(name for name in names if name in found))
            for kind, found in columns.items()
            if found
        ),
        _errors(design.restore(trial.encoding.block.y - calibration.residuals), target),
        _errors(target - _least_squares(plain, sample).held_out[0], target),
        rows=sample.batch.size,
        repeats=sample.repeats,
        outliers=int(np.count_nonzero(np.abs(trial.standardised) > FAR * trial.scale)),
        crowded=tuple(name for name in names if name not in used),
    )


def _least_squares(plain: Design, sample: Sample) -> Trial:
    """The fit without `auto`, as the limit of a vanishing penalty."""
    known = numbers(plain.columns, sample.batch)
    lines = [
        Candidate(Term((Factor("", (name,)),)), "lines", float(number.known.var()))
        for name, number in known.items()
    ]
    encoding = Encoding.of(plain, sample.batch, lines + categories(plain.columns, known))
    free = dict.fromkeys(encoding.indices, LARGEST_VARIANCE)
    return Trial.fit(encoding, np.ones(sample.batch.size), free, steps=0)


def _errors(predicted: Floats, target: Floats) -> Errors:
    errors = np.abs(predicted - target)
    median = 100 * float(np.median(errors / target)) if target.min() > 0 else None
    return Errors(float(np.sqrt(np.mean(errors.clip(max=1e150) ** 2))), median)
