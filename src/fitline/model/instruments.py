"""What a fit by two-stage least squares found of its instruments."""

from dataclasses import dataclass
from typing import Any

from fitline.errors import listing
from fitline.formatting import figure, probability
from fitline.io.batch import Column
from fitline.messages import _
from fitline.model.details import Details

WEAK_F = 10  # Staiger and Stock's rule: below it, the bias may pass a tenth of least squares'
DISAGREEMENT = 0.01  # a p-value; at 0.05, one sound model in twenty would get the warning


@dataclass(frozen=True)
class FirstStage:
    """How strongly the instruments move one term. An F is None if its covariance is singular."""

    f: float | None  # for the hypothesis that they do not, under the model's own errors
    conditional_f: float | None  # that they do not move it apart from the other instrumented terms


@dataclass(frozen=True)
class Instruments(Details):
    """`model.instruments`."""

    tag = "instruments"
    implied_method = "2sls"

    used: list[str]
    unused: list[str]  # those that other columns explain
    first_stage: dict[str, FirstStage]  # by instrumented term
    statistic: float | None  # of over-identification; None without an instrument to spare
    is_robust: bool
    extra_columns: tuple[Column, ...] = ()

    @property
    def overidentification(self) -> dict[str, Any] | None:
        """The test that all instruments tell the same effects: Sargan's, or Hansen's if robust."""
        from scipy.special import chdtrc

        if self.statistic is None:
            return None
        df = len(self.used) - len(self.first_stage)
        return {
            "test": "Hansen" if self.is_robust else "Sargan",
            "statistic": self.statistic,
            "df": df,
            "p_value": float(chdtrc(df, self.statistic)),
        }

    def footnotes(self) -> list[str]:
        text = _("Two-stage least squares. Instruments: {names}. First-stage F: {strengths}.")
        strengths = (f"{term} {figure(stage.f, 4)}" for term, stage in self.first_stage.items())
        lines = [text.format(names=listing(self.used), strengths=listing(strengths))]
        if test := self.overidentification:
            text = _("Over-identification: {test} χ²({df}) {value} (p {p}).")
            value, p = figure(self.statistic, 4), probability(test["p_value"])
            lines.append(text.format(**test, value=value, p=p))
        return lines

    def warnings(self) -> list[str]:
        lines = []
        for term, stage in self.first_stage.items():
            if stage.conditional_f is None:
                text = _(
                    "The first stage of {term} has no F, as when it fits exactly or the "
                    "instruments outnumber the clusters. They may be weak."
                )
            elif stage.conditional_f < WEAK_F:
                text = _(
                    "The instruments are weak for {term} (F {f} given the other terms, under 10), "
                    "so the estimates may be biased and their intervals too narrow. Find "
                    "stronger ones."
                )
            else:
                continue
            lines.append(text.format(term=term, f=figure(stage.conditional_f, 3)))
        if (test := self.overidentification) and test["p_value"] < DISAGREEMENT:
            lines.append(
                _(
                    "The instruments disagree about the effects: some may act on the target "
                    "directly, or move rows whose effects differ. Compare fits with fewer of them."
                )
            )
        if self.unused:
            text = _("These instruments add nothing to the other columns, so are unused: {names}.")
            lines.append(text.format(names=listing(self.unused)))
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("used", "unused", "overidentification")}

    def added_keys(self) -> dict[str, dict[str, Any]]:
        return super().added_keys() | {"first_stage": self.first_stage}

    def why_no_update(self) -> str:
        return _("A model with instruments cannot take new rows. Fit again on all the rows.")

    def why_no_influence(self) -> str:
        return _(
            "Leverage and tests of the residuals do not hold with instruments. Plot the "
            "residuals instead."
        )
