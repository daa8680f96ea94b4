"""The model's figure for one home, with what it assumes for the attributes that were left out."""

from typing import NamedTuple

import numpy as np

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.effects import (
    Attribute,
    Row,
    assumed,
    batch_of,
    is_ordered,
    mostly_missing,
    quantiles,
    scores,
    shown,
)
from fitline.model.flags import explain_flag
from fitline.model.model import Model
from fitline.valuation.home import named_batch, unknown_home
from fitline.valuation.lines import AVERAGED, EARLIER_SALE, Line
from fitline.valuation.records import HomeDetails, are_homes
from fitline.valuation.roles import is_identifier
from fitline.valuation.typos import mistyped

STEPS = (1, 0.5, 0.25)  # that a column's values may come in, as those of rooms and baths do


class Subject(NamedTuple):
    home: Row  # with a likely value for each attribute that was left out
    cells: dict[str, str]  # what was given of the columns that the model does not use
    value: float
    lower: float | None
    upper: float | None
    flags: list[str]
    extras: dict[Line, float]  # on the fitted scale, from the score of `home` to that of `value`


def value_subject(
    model: Model,
    row: Row,
    absent: list[Attribute],
    cells: dict[str, str],
    level: float,
) -> Subject:
    """Value the home, and complete its description.

    `row` has the typical value of each `absent` attribute, and `cells` may number the parcel.
    """
    names = [name for attribute in absent for name in attribute]
    blank = unknown_home(model)
    told = row | {name: blank[name] for name in names if model.design.imputes}
    batch = named_batch(model, told, cells)
    for name in mistyped(model, batch) if are_homes(model) else ():
        text = _(
            "{name} is {value}, far outside the sales, which run from {span}. Correct it, or "
            "leave it out."
        )
        raise FitlineError(
            text, name=name, value=shown(model, (name,), row), span=model.features[name].span()
        )
    predicted = model.predict_interval(batch, level)
    figure, flags = float(predicted.prediction[0]), predicted.flags[0]
    if not np.isfinite(figure):
        causes = [flag for flag in flags if flag.startswith("invalid:")] or flags
        reasons = " ".join(explain_flag(model, flag) for flag in causes)
        raise FitlineError(_("This home cannot be valued. {reasons}"), reasons=reasons)
    flags = [flag for flag in flags if flag.partition(":")[2] not in names]
    ends, extras = [predicted.lower[0], predicted.upper[0]], {}
    if details := HomeDetails.of(model):
        extras[EARLIER_SALE] = float(np.sum(details.premium(batch)))
    if names and model.design.imputes:
        row = _completed(model, told, {name: row[name] for name in names})
        extras[AVERAGED] = -float(np.diff(scores(model, batch_of(model, [told, row])))[0])
    elif names:  # a model that cannot impute does not know how far off typical values may be
        ends = [np.nan, np.nan]
    lower, upper = (float(end) if np.isfinite(end) else None for end in ends)
    return Subject(
        row, cells, figure, lower, upper, flags, {line: n for line, n in extras.items() if n}
    )


def _completed(model: Model, told: Row, typical: Row) -> Row:
    """Fill in what was left out: levels first, so that a place lies in its district.

    What most sales lack, such as a nearby station, is most likely lacking here too. A street or a
    postcode is never guessed.
    """
    unknown = [
        name for name in typical if mostly_missing(model, name) or is_identifier(model, name)
    ]
    typical = {name: value for name, value in typical.items() if name not in unknown}
    levels = [name for name in typical if not is_ordered(model, (name,))]
    likely = typical | assumed(model, told)
    row = told | {name: likely[name] for name in levels}
    likely = typical | assumed(model, row)
    numbers = [name for name in typical if name not in levels]
    return row | {name: _rounded(model, name, float(likely[name])) for name in numbers}


def _rounded(model: Model, name: str, value: float) -> float:
    """Round to the steps that the data comes in, or else to a thousandth of its range.

    Where the data leaves most of its range empty, as between 0 and a year, it is the nearer side.
    """
    seen = quantiles(model, name)
    above = int(np.searchsorted(seen[1:-1], value)) + 1
    low, high, span = seen[above - 1], seen[above], seen[-2] - seen[1]
    if 1 < above < len(seen) - 1 and high - low > span / 2:
        return float(low if value - low < high - value else high)
    finest = 10 ** np.floor(np.log10(span / 1000 or 1e-9))
    step = next((step for step in STEPS if not (seen % step).any()), finest)
    return float(np.round(np.round(value / step) * step, 10))
