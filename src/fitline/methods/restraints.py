"""From the penalty and sign options to a restraint on the model's terms."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError, suggestion
from fitline.messages import _
from fitline.methods.job import Summarised
from fitline.methods.options import DESCENT_OPTIONS, flag
from fitline.settings import Settings
from fitline.solvers.restraint import Restraint

L1_RATIOS = {"ols": 0.0, "ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}
PENALTY_OPTIONS = ("alpha", "l1_ratio", "penalty_factor", "one_se")


def refuse_options(settings: Settings, names: Iterable[str]) -> None:
    """No option is accepted that the method would ignore."""
    for name in names:
        if getattr(settings, name) != getattr(Settings(), name):
            raise FitlineError(
                _("--method {method} has no use for {option}. Drop one of them.").format(
                    method=settings.method, option=flag(name)
                )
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
                "--alpha is {alpha:g}, but cannot be negative. Leave it out to have it chosen."
            ).format(alpha=s.alpha)
        )
    if not 0 <= (s.l1_ratio or 0) <= 1:
        raise FitlineError(_("--l1-ratio must be from 0 (ridge) to 1 (lasso)."))
    if s.alpha is not None and s.one_se:
        raise FitlineError(
            _("--one-se chooses alpha, so it cannot go with --alpha. Drop one of them.")
        )
    if s.folds == "loo" and (s.method != "ridge" or s.positive or s.negative or s.alpha == 0):
        raise FitlineError(
            _(
                "--folds loo is exact only for ridge, with alpha above 0 and no prescribed signs. "
                "Give a number of folds."
            )
        )
    for name, factor in (s.penalty_factor or {}).items():
        if factor < 0:
            raise FitlineError(
                _(
                    "The penalty factor of {name!r} cannot be negative. Use 0 for no penalty."
                ).format(name=name)
            )


def restraint_of(settings: Settings, first: Summarised) -> Restraint:
    s = settings
    named = dict.fromkeys(() if isinstance(s.positive, bool) else s.positive, 1.0)
    if both := [name for name in s.negative if name in named]:
        raise FitlineError(
            _("{name!r} is in both --positive and --negative. Keep one.").format(name=both[0])
        )
    signs = _by_term(first, named | dict.fromkeys(s.negative, -1.0), float(s.positive is True))
    for group in first.layout.groups.values():
        if group.kind == "gap":  # that more is better says nothing of a missing value
            signs[group.start : group.stop] = 0
    return Restraint(
        l1_ratio=L1_RATIOS[s.method] if s.l1_ratio is None else s.l1_ratio,
        summed=s.method == "ridge",
        scale=s.scale or "standard",
        factor=_by_term(first, s.penalty_factor or {}, 1.0),
        signs=signs,
    )


def _by_term(first: Summarised, named: dict[str, Any], default: float) -> Floats:
    """A feature's value goes to all of its terms; a term's own name counts for more."""
    layout = first.layout
    values = np.full(len(layout.terms), default)
    sources = layout.sources(first.job.rows.design) if named else []
    features = dict.fromkeys(name for columns in sources for name in columns)
    for name in sorted(named, key=lambda name: name not in features):
        if name in features:
            values[[name in columns for columns in sources]] = named[name]
        elif name in layout.index:
            values[layout.index[name]] = named[name]
        else:
            raise FitlineError(
                _("The model has no feature or term {name!r}. {hint}").format(
                    name=name, hint=suggestion(name, [*features, *layout.terms])
                )
            )
    return values
