"""From the penalty and sign options to the penalty on each of a model's terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.errors import FitlineError, suggestion
from fitline.messages import _
from fitline.methods.declared import StrengthOptions
from fitline.methods.problem import FirstPass
from fitline.solvers.penalty import Penalty
from fitline.spelling import Option

L1_RATIOS = {"ols": 0.0, "ridge": 0.0, "lasso": 1.0, "elasticnet": 0.5}


@dataclass(frozen=True, kw_only=True)
class PenaltyOptions(StrengthOptions):
    """The options of a penalised fit, checked."""

    method: str

    def __post_init__(self) -> None:
        if self.method != "elasticnet" and self.l1_ratio not in (None, L1_RATIOS[self.method]):
            raise FitlineError(
                _("{method} has no use for {option}. Drop one of them."),
                method=Option("method", self.method),
                option=Option("l1_ratio"),
            )
        if self.alpha is not None and self.alpha < 0:
            raise FitlineError(
                _(
                    "{alpha_option} is {alpha:g}, but cannot be negative. Leave it out to have it"
                    " chosen."
                ),
                alpha=self.alpha,
                alpha_option=Option("alpha"),
            )
        if not 0 <= (self.l1_ratio or 0) <= 1:
            raise FitlineError(
                _("{l1_ratio} must be from 0 (ridge) to 1 (lasso)."), l1_ratio=Option("l1_ratio")
            )
        if self.alpha is not None and self.one_se:
            raise FitlineError(
                _("{one_se} chooses alpha, so it cannot go with {alpha}. Drop one of them."),
                one_se=Option("one_se", True),
                alpha=Option("alpha"),
            )
        if self.folds == "loo" and (
            self.method != "ridge" or self.positive or self.negative or self.alpha == 0
        ):
            raise FitlineError(
                _(
                    "{loo} is exact only for ridge, with alpha above 0 and no prescribed signs. "
                    "Give a number of folds."
                ),
                loo=Option("folds", "loo"),
            )
        for name, factor in (self.penalty_factor or {}).items():
            if factor < 0:
                raise FitlineError(
                    _(
                        "The penalty factor of {name!r} cannot be negative. Use 0 for no penalty."
                    ).format(name=name)
                )

    def penalty(self, first: FirstPass) -> Penalty:
        """These options, term by term."""
        named = dict.fromkeys(() if isinstance(self.positive, bool) else self.positive, 1.0)
        if both := [name for name in self.negative if name in named]:
            raise FitlineError(
                _("{name!r} is in both {positive} and {negative}. Keep one."),
                name=both[0],
                positive=Option("positive"),
                negative=Option("negative"),
            )
        signs = _by_term(
            first, named | dict.fromkeys(self.negative, -1.0), float(self.positive is True)
        )
        for group in first.column_map.groups.values():
            if group.kind == "gap":  # that more is better says nothing of a missing value
                signs[group.start : group.stop] = 0
        return Penalty(
            l1_ratio=L1_RATIOS[self.method] if self.l1_ratio is None else self.l1_ratio,
            summed=self.method == "ridge",
            scale=self.scale or "standard",
            factor=_by_term(first, self.penalty_factor or {}, 1.0),
            signs=signs,
        )

    def needs_all_levels(self, design: Design) -> bool:
        """A penalty or a sign on levels would mean something else for each choice of baseline."""
        categories = {name for term in design.terms for name in term.categories}
        named = categories if self.positive is True else {*(self.positive or ()), *self.negative}
        return self.method != "ols" or bool(categories & named)


def _by_term(first: FirstPass, named: dict[str, Any], default: float) -> Floats:
    """A feature's value goes to all of its terms; a term's own name counts for more."""
    column_map = first.column_map
    values = np.full(len(column_map.terms), default)
    sources = column_map.sources(first.design) if named else []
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
