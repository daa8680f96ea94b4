"""What a model remembers of a penalised or sign-constrained fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from fitline.arrays import Floats
from fitline.messages import _
from fitline.model.details import Details

if TYPE_CHECKING:
    from fitline.model.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class PenaltyPath:
    """The fits that cross-validation chose among, from the heaviest penalty to the lightest."""

    alphas: Floats  # (k,)
    terms: tuple[int, ...]  # places in `column_map.terms` of the strongest terms, strongest first
    coef: Floats  # (k, len(terms)), in the data's own units
    spread: Floats  # (len(terms),) standard deviations: `coef * spread` compares terms
    error: Floats  # (k,) mean squared error on held-out rows
    error_se: Floats  # (k,) its standard error


@dataclass(frozen=True, eq=False, kw_only=True)
class PenaltyDetails(Details):
    """The penalty of a fit, and how cross-validation judged it."""

    tag = "penalty"
    lists_zeros = False

    method: str  # "ridge", "lasso" or "elasticnet"; "ols" where only signs are prescribed
    alpha: float
    l1_ratio: float
    scale: Literal["standard", "minmax", "none"]
    kept: int  # terms whose coefficient is not zero
    offered: int
    effective_df: float | None  # without the intercept; None where too many terms are kept
    folds: int | Literal["loo"] | None  # None where there are too few rows to hold any out
    validation_rmse: float | None
    converged: bool
    signed: int = 0  # terms whose sign was prescribed
    one_se: bool = False
    inherited: bool = False  # rows were added since alpha and the validation error were found
    path: PenaltyPath | None = None  # None where alpha was given

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "path"}

    def pictures(self, model: "Model") -> list[str]:
        return ["path"] if self.path else []

    def describe(self) -> list[str]:
        lines = [] if self.method == "ols" else [self._strength()]
        if self.path is not None:
            lines.append(
                _("Alpha is the largest within one standard error of the best validation error.")
                if self.one_se
                else _("Alpha was chosen for the lowest validation error.")
            )
        if self.inherited:
            lines.append(
                _("Alpha, the validation error and the intervals date from before rows were added.")
            )
        if self.signed:
            lines.append(_("Terms held to a sign: {count}.").format(count=self.signed))
        lines.append(_("Terms kept: {kept} of {offered}.").format(**vars(self)))
        if self.effective_df is not None:
            lines.append(_("Effective degrees of freedom: {df:.1f}.").format(df=self.effective_df))
        if self.validation_rmse is not None:
            text = (
                _("Validation error (RMSE), leaving out one row at a time: {rmse:.6g}.")
                if self.folds == "loo"
                else _("Validation error (RMSE) over {folds} folds: {rmse:.6g}.")
            )
            lines.append(text.format(folds=self.folds, rmse=self.validation_rmse))
        return [*lines, _("Standard errors and p-values do not apply to a restrained fit.")]

    def warnings(self) -> list[str]:
        if self.converged:
            return []
        return [
            _(
                "The solver stopped before it reached the optimum, so the coefficients are "
                "approximate. Use a larger alpha, or remove terms that nearly repeat others."
            )
        ]

    def _strength(self) -> str:
        text = {
            "ridge": _("Ridge with alpha {alpha:.6g}, on {columns}."),
            "lasso": _("Lasso with alpha {alpha:.6g}, on {columns}."),
            "elasticnet": _(
                "Elastic net with alpha {alpha:.6g} and L1 ratio {l1_ratio:g}, on {columns}."
            ),
        }[self.method]
        return text.format(alpha=self.alpha, l1_ratio=self.l1_ratio, columns=columns(self.scale))


def columns(scale: str) -> str:
    """How the columns were scaled, as the end of a sentence."""
    return {
        "standard": _("standardised columns"),
        "minmax": _("columns scaled by their range"),
        "none": _("unscaled columns"),
    }[scale]
