"""The options that only some methods take. Each method inherits its own, and refuses the others.

They stand apart from the methods so that the command line can list them without loading NumPy.
"""

from dataclasses import dataclass
from typing import Literal

from fitline.messages import _
from fitline.options import (
    NAMES,
    NAMES_OR_ALL,
    NUMBERS,
    REAL,
    SWITCH,
    WHOLE,
    Options,
    ValueKind,
    by_column,
    choice,
    number,
    option,
    split_pairs,
)

Scale = Literal["standard", "minmax", "none"]
_FOLDS = ValueKind(
    "K|loo",
    lambda name, value: value if value == "loo" else WHOLE.clean(name, value),
    lambda text: text if text == "loo" else int(text),
)
_FACTORS = by_column(
    "A=F,B=F",
    number,
    {"area": 0},
    lambda texts: {name.strip(): float(text) for name, text in split_pairs(texts).items()},
)


@dataclass(frozen=True, kw_only=True)
class ScaleOptions(Options):
    scale: Scale | None = option(
        choice(("standard", "minmax", "none")),
        lambda: _("How penalties and descent scale the columns."),
    )


@dataclass(frozen=True, kw_only=True)
class FoldOptions(Options):
    folds: int | Literal["loo"] | None = option(
        _FOLDS, lambda: _("Folds for cross-validation, or leave-one-out.")
    )


@dataclass(frozen=True, kw_only=True)
class SignOptions(Options):
    positive: bool | tuple[str, ...] = option(
        NAMES_OR_ALL, lambda: _("Keep these effects, or all, from being negative."), False
    )
    negative: tuple[str, ...] = option(
        NAMES, lambda: _("Keep these effects from being positive."), ()
    )


@dataclass(frozen=True, kw_only=True)
class DirectionOptions(SignOptions):
    free: bool | tuple[str, ...] = option(
        NAMES_OR_ALL,
        lambda: _("Let automatic fitting take these effects, or all, either way."),
        False,
    )


@dataclass(frozen=True, kw_only=True)
class StrengthOptions(SignOptions, FoldOptions, ScaleOptions):
    alpha: float | None = option(
        REAL, lambda: _("The penalty; by default, cross-validation picks it.")
    )
    l1_ratio: float | None = option(REAL, lambda: _("The lasso's share of an elastic net."))
    penalty_factor: dict[str, float] | None = option(
        _FACTORS, lambda: _("Multiply these features' penalties.")
    )
    one_se: bool = option(
        SWITCH, lambda: _("Take the largest penalty within one standard error of the best."), False
    )


@dataclass(frozen=True, kw_only=True)
class DescentOptions(ScaleOptions):
    learning_rate: float | None = option(REAL, lambda: _("The step size of gradient descent."))
    iterations: int | None = option(WHOLE, lambda: _("How many steps to take."))
    init: tuple[float, ...] | None = option(NUMBERS, lambda: _("Start values, the bias first."))
    momentum: float | None = option(
        REAL, lambda: _("The share of each step that carries into the next.")
    )
    batch_size: int | None = option(WHOLE, lambda: _("Rows for each step of mini-batch descent."))


@dataclass(frozen=True, kw_only=True)
class QuantileOptions(Options):
    quantile: float = option(
        REAL, lambda: _("The share of rows below a quantile fit; 0.5 by default."), 0.5
    )


@dataclass(frozen=True, kw_only=True)
class SearchOptions(FoldOptions):
    criterion: str = option(
        choice(("bic", "aic", "cv")),
        lambda: _("What picks among the subsets of terms; bic by default."),
        "bic",
    )


@dataclass(frozen=True, kw_only=True)
class MethodOptions(
    DescentOptions, SearchOptions, QuantileOptions, DirectionOptions, StrengthOptions
):
    """All of them."""

    @staticmethod
    def title() -> str:
        return _("Options of the methods")
