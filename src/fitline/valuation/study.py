"""A ratio study's result, as data and as text."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from fitline.errors import listing
from fitline.formatting import printable, text_table
from fitline.messages import _
from fitline.spelling import Command, Option
from fitline.valuation.holdout import FOLDS, Basis, Counts
from fitline.valuation.measures import ENOUGH_SALES, LEVEL, RANGES, STANDARD, Ratios
from fitline.valuation.screening.results import reason_text

FORMATS = {"median": ".3f", "cod": ".1f", "prd": ".3f", "prb": "+.3f", "vei": "+.1f"}
OUTSIDE, UNDECIDED = "*", "?"
MAX_IMPLAUSIBLE_SHARE = 0.05


@dataclass(frozen=True, repr=False, kw_only=True)
class RatioStudy:
    overall: Ratios
    trimmed: Ratios | None  # without extreme ratios, if there are any
    by: str | None
    groups: dict[str, Ratios]
    basis: Basis
    counts: Counts
    unvalued: int  # market sales for which there is no estimate
    sampled: bool
    could_use_latest: bool

    def table(self) -> list[list[str]]:
        """A heading row, the IAAO's ranges, all sales and each group, with intervals under each."""
        ends = [[f"{e:.2f}" if e % 1 else str(e) for e in pair] for pair in RANGES.values()]
        rows = [
            [self.by or "", _("Sales"), _("Median ratio") + " ", "COD ", "PRD ", "PRB ", "VEI "],
            [_("IAAO range"), "", *(_span(*pair) for pair in ends)],
        ]
        trimmed = [(_("All but outliers"), self.trimmed)] if self.trimmed else []
        for name, ratios in [(_("All"), self.overall), *trimmed, *self.groups.items()]:
            rows.append([name, f"{ratios.sales:,}", *(_point(ratios, m) for m in FORMATS)])
            if ratios.intervals:
                rows.append(["", "", *(_interval(ratios, measure) for measure in FORMATS)])
        return rows

    def describe(self) -> list[str]:
        """Which sales were used, and what the figures mean."""
        lines = [*self._basis(), *self._passed_over()]
        if self.trimmed:
            lines.append(
                _(
                    "Outliers, with a ratio over three interquartile ranges outside the middle "
                    "half: {count:,}. They are in every other line. Check their prices."
                ).format(count=self.overall.sales - self.trimmed.sales)
            )
        lines.append(
            _(
                "Under each figure is its {level:g}% confidence interval. The ranges are those of "
                "the IAAO's Standard on Ratio Studies of 2026, for homes. It prefers the VEI to "
                "the PRD and the PRB."
            ).format(level=100 * LEVEL)
        )
        every = [r for r in (self.overall, self.trimmed, *self.groups.values()) if r]
        if any(ratios.outside for ratios in every):
            text = _("{mark} The whole interval is outside the IAAO range.")
            lines.append(text.format(mark=OUTSIDE))
        if any(ratios.undecided for ratios in every):
            text = _("{mark} Outside the range, but by no more than chance can explain.")
            lines.append(text.format(mark=UNDECIDED))
        return lines + list(dict.fromkeys(map(self._meaning, self.overall.outside)))

    @property
    def warnings(self) -> list[str]:
        lines, screened = [], self.counts.screened
        implausible = screened.get("too_low", 0) + screened.get("too_high", 0)
        if implausible > MAX_IMPLAUSIBLE_SHARE * (self.counts.read - self.counts.unpriced):
            text = _("Over 5% of the prices were screened out as implausible. Check that they are.")
            lines.append(text)
        if self.overall.sales < ENOUGH_SALES:
            text = _("The ratio study has under {fewest} sales, too few to rely on.")
            return [*lines, text.format(fewest=ENOUGH_SALES)]
        if few := [name for name, ratios in self.groups.items() if ratios.sales < ENOUGH_SALES]:
            text = _("These groups have under {fewest} sales, too few to rely on: {groups}.")
            lines.append(text.format(fewest=ENOUGH_SALES, groups=listing(few)))
        return lines

    def to_dict(self) -> dict[str, Any]:
        return self.overall.to_dict() | {
            "trimmed": self.trimmed and self.trimmed.to_dict(),
            "basis": self.basis,
            "rows": asdict(self.counts) | {"unvalued": self.unvalued},
            "sampled": self.sampled,
            "standard": STANDARD,
            "level": LEVEL,
            "ranges": RANGES,
            "by": self.by,
            "groups": {name: ratios.to_dict() for name, ratios in self.groups.items()},
            "warnings": self.warnings,
        }

    def as_text(self) -> str:
        return "\n".join([text_table(self.table()), "", *map(printable, self.describe())])

    def __repr__(self) -> str:
        return "\n".join([self.as_text(), *map(printable, self.warnings)])

    def _meaning(self, measure: str) -> str:
        point = getattr(self.overall, measure)
        high = point > RANGES[measure][1]
        if measure == "median":
            too_high = _("Estimates are too high on the whole.")
            return too_high if high else _("Estimates are too low on the whole.")
        if measure == "cod" and high:
            return _("Estimates scatter too widely around sale prices.")
        if measure == "cod" and self.basis == "assessed":
            return _("Values are closer to prices than is usual. Check that none was set from one.")
        if measure == "cod":
            return _(
                "Estimates are closer to prices than is usual. Check that no column leaks them."
            )
        if high == (measure == "prd"):
            return _("Cheap homes are valued higher for their price than dear ones.")
        return _("Dear homes are valued higher for their price than cheap ones.")

    def _basis(self) -> Iterator[str]:
        if self.basis == "assessed":
            yield _("Ratios are assessed values over prices. No price is adjusted for time.")
        elif self.basis == "new":
            yield _("Ratios are estimates over prices, for sales that the model was not fitted on.")
        elif self.basis == "latest":
            yield _(
                "Ratios are estimates over prices for the latest fifth of the sales, from a refit "
                "with the same settings on the earlier ones."
            )
        else:
            yield _(
                "Too few of these sales are known to be new to the model. It was refitted with the "
                "same settings {folds} times, and each sale valued by a fit that did not see it."
            ).format(folds=FOLDS)
        if self.could_use_latest:
            text = _("To see how it holds up on later sales, use {latest}.")
            yield text.format(latest=Option("latest", True))

    def _passed_over(self) -> Iterator[str]:
        counts, reasons = self.counts, dict[str, int | None]()
        if self.basis == "new":
            untold = _(
                "Rows passed over, as a model this large cannot tell them from its own: {count:,}."
            )
            fitted = _("Rows passed over, as the model was fitted on them: {count:,}.")
            reasons = {fitted: counts.fitted, untold: counts.untold}
        reasons[_("Rows passed over, with no price above zero: {count:,}.")] = counts.unpriced
        reasons[_("Rows passed over, with no estimate: {count:,}.")] = self.unvalued
        yield from (text.format(count=count) for text, count in reasons.items() if count)
        if counts.screened:
            named = (f"{reason_text(name)} ({n:,})" for name, n in counts.screened.items())
            text = _("Rows passed over, as not market sales: {reasons}. {screen} lists them.")
            yield text.format(reasons=listing(named), screen=Command("screen"))
        if self.sampled:
            yield _("The study uses a random sample of the held-out sales.")


def _span(low: str, high: str) -> str:
    return _("{low} to {high}").format(low=low, high=high) + " "


def _point(ratios: Ratios, measure: str) -> str:
    point = getattr(ratios, measure)
    marks = dict.fromkeys(ratios.undecided, UNDECIDED) | dict.fromkeys(ratios.outside, OUTSIDE)
    return ("–" if point is None else format(point, FORMATS[measure])) + marks.get(measure, " ")


def _interval(ratios: Ratios, measure: str) -> str:
    ends = ratios.intervals.get(measure)
    return _span(*(format(end, FORMATS[measure]) for end in ends)) if ends else ""
