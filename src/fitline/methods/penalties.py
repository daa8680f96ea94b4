"""From the penalty and sign options to a restraint on the model's terms."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, suggestion
from fitline.messages import _
from fitline.methods.options import DESCENT_OPTIONS
from fitline.methods.problem import FirstPass
from fitline.settings import Settings
from fitline.solvers.penalty import Penalty
from fitline.spelling import Option

L1_RATIOS = {"ols": 0.0, "ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}
PENALTY_OPTIONS = ("alpha", "l1_ratio", "penalty_factor", "one_se")


def refuse_options(settings: Settings, names: Iterable[str]) -> None:
    """No option is accepted that the method would ignore."""
    for name in names:
        if getattr(settings, name) != getattr(Settings(), name):
            raise FitlineError(
                _("{method} has no use for {option}. Drop one of them."),
                method=Option("method", settings.method),
                option=Option(name),
            )


def check_penalty_options(s: Settings) -> None:
    refuse_options(s, DESCENT_OPTIONS)
    if s.method == "ols":
        refuse_options(s, (*PENALTY_OPTIONS, "scale"))
    elif s.method != "elasticnet" and s.l1_ratio != L1_RATIOS[s.method]:
        refuse_options(s, ["l1_ratio"])
    if s.alpha is not None and s.alpha < 0:
        raise FitlineError(
            _(
                "{alpha_option} is {alpha:g}, but cannot be negative. Leave it out to have it"
                " chosen."
            ),
            alpha=s.alpha,
            alpha_option=Option("alpha"),
        )
    if not 0 <= (s.l1_ratio or 0) <= 1:
        raise FitlineError(
            _("{l1_ratio} must be from 0 (ridge) to 1 (lasso)."), l1_ratio=Option("l1_ratio")
        )
    if s.alpha is not None and s.one_se:
        raise FitlineError(
            _("{one_se} chooses alpha, so it cannot go with {alpha}. Drop one of them."),
            one_se=Option("one_se", True),
            alpha=Option("alpha"),
        )
    if s.folds == "loo" and (s.method != "ridge" or s.positive or s.negative or s.alpha == 0):
        raise FitlineError(
            _(
                "{loo} is exact only for ridge, with alpha above 0 and no prescribed signs. "
                "Give a number of folds."
            ),
            loo=Option("folds", "loo"),
        )
    for name, factor in (s.penalty_factor or {}).items():
        if factor < 0:
            raise FitlineError(
                _(
                    "The penalty factor of {name!r} cannot be negative. Use 0 for no penalty."
                ).format(name=name)
            )


def penalty_from(settings: Settings, first: FirstPass) -> Penalty:
    s = settings
    named = dict.fromkeys(() if isinstance(s.positive, bool) else s.positive, 1.0)
    if both := [name for name in s.negative if name in named]:
        raise FitlineError(
            _("{name!r} is in both {positive} and {negative}. Keep one."),
            name=both[0],
            positive=Option("positive"),
            negative=Option("negative"),
        )
    signs = _by_term(first, named | dict.fromkeys(s.negative, -1.0), float(s.positive is True))
    for group in first.column_map.groups.values():
        if group.kind == "gap":  # that more is better says nothing of a missing value
            signs[group.start : group.stop] = 0
    return Penalty(
        l1_ratio=L1_RATIOS[s.method] if s.l1_ratio is None else s.l1_ratio,
        summed=s.method == "ridge",
        scale=s.scale or "standard",
        factor=_by_term(first, s.penalty_factor or {}, 1.0),
        signs=signs,
    )


def _by_term(first: FirstPass, named: dict[str, Any], default: float) -> Floats:
    """A feature's value goes to all of its terms; a term's own name counts for more."""
    column_map = first.column_map
    values = np.full(len(column_map.terms), default)
    sources = column_map.sources(first.problem.rows.design) if named else []
    features = dict.fromkeys(name for columns in sources for name in columns)
    for name in sorted(named, key=lambda name: name not in features):
        if name in features:
            values[[name in columns for columns in sources]] = named[name]
        elif name in column_map.index:
            values[column_map.index[name]] = named[name]
        else:
            raise FitlineError(
                _("The model has no feature or term {name!r}. {hint}").format(
                    name=name, hint=suggestion(name, [*features, *column_map.terms])
                )
            )
    return values
