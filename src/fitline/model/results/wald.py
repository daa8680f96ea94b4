"""`Model.test`: Wald's F test of hypotheses, under the model's own errors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.formatting import figure, probability
from fitline.inference.covariance import Covariance, Whitened
from fitline.inference.statistics import Inference, f_p_value, wald
from fitline.messages import _
from fitline.model import outline
from fitline.model.results.coefficients import covariance_of, too_many
from fitline.model.results.hypotheses import VALUE, HypothesisReader
from fitline.model.results.table import Cells, ResultTable
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

LEVEL = 0.95  # of each difference's interval
REDUNDANT = 1e-12  # what may be left of a hypothesis that the earlier ones imply


@dataclass(frozen=True, eq=False, repr=False)
class WaldTest(ResultTable):
    """A joint test. `differences` are the estimates of each left side less its right side."""

    hypotheses: list[str]
    differences: Floats
    std_errors: Floats
    f: float
    df_resid: int
    errors: list[str]  # says which kind of standard error, unless they are classical

    @property
    def df(self) -> int:
        return len(self.hypotheses)

    @property
    def p_value(self) -> float | None:
        return f_p_value(self.f, self.df, self.df_resid)

    def cells(self) -> Cells:
        rows = zip(*self.columns().values(), strict=True)
        return outline.inference_table([_("Hypothesis"), _("Difference")], rows, LEVEL)

    def notes(self) -> list[str]:
        test = f"F({self.df}, {self.df_resid}) {figure(self.f, 4)} (p {probability(self.p_value)})"
        return [test, *self.errors]

    def columns(self) -> dict[str, Any]:
        each = Inference(self.differences, self.std_errors, self.df_resid, self.f, self.df)
        return {"hypothesis": self.hypotheses, "difference": self.differences} | each.columns(LEVEL)

    def to_dict(self) -> dict[str, Any]:
        names = ("f", "df", "df_resid", "p_value")
        return {name: getattr(self, name) for name in names} | super().to_dict()


@dataclass(frozen=True, eq=False)
class Orthonormal:
    """Contrasts and their values, each made orthogonal to the ones before it.

    They are uncorrelated under classical errors, so a value's square is a sum of squares. Testing
    them rather than the originals keeps the digits of terms that are nearly dependent.
    """

    covariance: Covariance
    contrasts: Whitened
    values: Floats

    @classmethod
    def of(cls, covariance: Covariance, contrasts: Floats, values: Floats) -> "Orthonormal":
        from scipy.linalg import solve_triangular

        if covariance.withheld_error(contrasts).any():
            text = _(
                "A saved model cannot test a level that has one row: its file leaves out what "
                "would reveal that row. Fit again, and test before saving or give {cure}."
            )
            raise FitlineError(text, cure=Option("exact_update", True))
        groups, t = covariance.whitened(contrasts)
        root = np.hstack([groups * np.sqrt(covariance.inverse_gram.own), t])
        lower = _triangle(root).T
        groups, t, values = (solve_triangular(lower, a, lower=True) for a in (groups, t, values))
        return cls(covariance, Whitened(groups, t), values)

    def f(self, rows: slice = slice(None)) -> float | None:
        part = Whitened(*(side[rows] for side in self.contrasts))
        return wald(self.values[rows], self.covariance.among(part))


def wald_test(model: "Model", text: str | Sequence[str]) -> WaldTest:
    covariance = covariance_of(model)
    parts = list(text) if isinstance(text, Iterable) and not isinstance(text, str) else [text]
    if not all(isinstance(part, str) for part in parts):
        raise FitlineError(_("Write hypotheses as text, as in: a = b, c = 0"))
    reader = HypothesisReader(model, ", ".join(parts))
    hypotheses, fail, unknown = [], reader.parser.fail, np.isnan(covariance.variances())
    for hypothesis in reader.read():
        hypotheses.append(hypothesis)
        if too_many(model, len(hypotheses)):
            fail(_("That is too many hypotheses at once. Test fewer."), 0)
        for index in np.flatnonzero(unknown * hypothesis.form[:VALUE]):
            advice = _("{term} has no standard error, so it cannot be tested.")
            fail(advice.format(term=reader.terms[index]), hypothesis.start)
    weights = np.array([hypothesis.form for hypothesis in hypotheses])
    contrasts = weights[:, :VALUE]
    if (redundant := _first_redundant(contrasts)) is not None:
        advice = _("That follows from the hypotheses before it, or contradicts them. Drop it.")
        fail(advice, hypotheses[redundant].start)
    differences = weights[:, VALUE]
    if (f := Orthonormal.of(covariance, contrasts, differences).f()) is None:
        raise FitlineError(
            _(
                "This model's errors cannot test that: the estimates' covariance is singular or "
                "unknown, as it is with more hypotheses than clusters. Test fewer at once."
            )
        )
    errors = np.sqrt(covariance.variance(contrasts))
    texts = [hypothesis.text for hypothesis in hypotheses]
    return WaldTest(texts, differences, errors, f, covariance.df, outline.kind_of_errors(model))


def _first_redundant(contrasts: Floats) -> int | None:
    """The index of the first contrast that is a combination of those before it, if any is."""
    used = contrasts[:, contrasts.any(axis=0)]
    used = used / np.abs(used).max(axis=0)
    used /= np.linalg.norm(used, axis=1, keepdims=True)
    # Past as many hypotheses as there are estimates in them, nothing is left of any.
    left = np.append(np.abs(_triangle(used).diagonal()), 0)[: len(used)]
    return next(iter(np.flatnonzero(left < REDUNDANT).tolist()), None)


def _triangle(rows: Floats) -> Floats:
    """R of the QR factors of the rows' transpose."""
    return np.asarray(np.linalg.qr(rows.T, mode="r"))
