"""The ratio study that assessors are judged by: estimates over sale prices, on held-out sales."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.data.tensors import is_table
from fitline.errors import FitlineError, listing
from fitline.formatting import printable, text_table
from fitline.io.batch import Batch
from fitline.io.names import find_name, name_words
from fitline.io.schema.leaks import is_price
from fitline.io.table import open_table
from fitline.messages import _
from fitline.methods.options import settings_from
from fitline.model.model import Model
from fitline.spelling import Option
from fitline.valuation.groups import grouped
from fitline.valuation.holdout import ENOUGH_SALES, FOLDS, Basis, Counts, held_out
from fitline.valuation.home import sale_date
from fitline.valuation.sales import no_prices, with_model_columns

# From the IAAO's Standard on Ratio Studies, for homes.
RANGES = {"median": (0.90, 1.10), "cod": (5, 15), "prd": (0.98, 1.03), "prb": (-0.05, 0.05)}
FORMATS = {"median": ".3f", "cod": ".1f", "prd": ".3f", "prb": "+.3f"}
MAX_ROWS_UNASKED = 200_000
MARK = "*"


@dataclass(frozen=True)
class Ratios:
    sales: int
    median: float
    cod: float | None  # coefficient of dispersion: the mean distance from the median, in percent
    prd: float | None  # price-related differential: above 1, cheap homes are valued too high
    prb: float | None  # price-related bias: the change in the ratio when the value doubles

    @classmethod
    def of(cls, estimates: Floats, prices: Floats) -> "Ratios":
        ratios = estimates / prices
        median = float(np.median(ratios))
        if len(ratios) < 2 or median <= 0 or estimates.sum() <= 0:
            return cls(len(ratios), median, None, None, None)
        off = ratios / median - 1
        prd = float(ratios.mean() * prices.sum() / estimates.sum())
        worth = _worth(estimates, prices, median)
        size, off_size = np.log2(worth[worth > 0]), off[worth > 0]
        slope = np.cov(size, off_size)[0] if len(size) > 2 and np.ptp(size) else None
        prb = None if slope is None else float(slope[1] / slope[0])
        return cls(len(ratios), median, 100 * float(np.abs(off).mean()), prd, prb)

    @property
    def outside(self) -> list[str]:
        """The measures that miss the IAAO's ranges."""
        values = {name: getattr(self, name) for name in RANGES}
        return [
            name
            for name, (low, high) in RANGES.items()
            if values[name] is not None and not low <= values[name] <= high
        ]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"outside": self.outside, "too_few": self.sales < ENOUGH_SALES}

    def cells(self) -> list[str]:
        cells = [f"{self.sales:,}"]
        for name, form in FORMATS.items():
            text = "–" if getattr(self, name) is None else format(getattr(self, name), form)
            cells.append(text + (MARK if name in self.outside else " "))
        return cells


@dataclass(frozen=True, repr=False)
class RatioStudy:
    overall: Ratios
    trimmed: Ratios | None  # without extreme ratios, if there are any
    by: str | None
    groups: dict[str, Ratios]
    basis: Basis  # "new" to the model, by "cross_validation", or the "latest" after a refit
    counts: Counts
    unvalued: int  # held-out sales for which the model has no estimate
    sampled: bool
    could_use_latest: bool

    def table(self) -> list[list[str]]:
        """A heading row, the IAAO's ranges, all sales, and then each group."""
        span = _("{low} to {high}")
        ends = [[f"{e:.2f}" if e % 1 else e for e in pair] for pair in RANGES.values()]
        ranges = [span.format(low=low, high=high) + " " for low, high in ends]
        trimmed = [(_("All but outliers"), self.trimmed)] if self.trimmed else []
        named = [(_("All"), self.overall), *trimmed, *self.groups.items()]
        return [
            [self.by or "", _("Sales"), _("Median ratio") + " ", "COD ", "PRD ", "PRB "],
            [_("IAAO range"), "", *ranges],
            *([name, *ratios.cells()] for name, ratios in named),
        ]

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
        if any(r and r.outside for r in (self.overall, self.trimmed, *self.groups.values())):
            lines.append(_("{mark} Outside the IAAO range.").format(mark=MARK))
        meanings = {
            "median": _("Estimates are too high on the whole.")
            if self.overall.median > 1
            else _("Estimates are too low on the whole."),
            "cod": _("Estimates scatter too widely around sale prices.")
            if (self.overall.cod or 0) > RANGES["cod"][1]
            else _(
                "Estimates are closer to prices than is usual. Check that no column leaks them."
            ),
            "prd": _tilt((self.overall.prd or 1) > 1),
            "prb": _tilt((self.overall.prb or 0) < 0),
        }
        return lines + list(dict.fromkeys(meanings[name] for name in self.overall.outside))

    @property
    def warnings(self) -> list[str]:
        if self.overall.sales < ENOUGH_SALES:
            text = _("The ratio study has under {fewest} held-out sales, too few to rely on.")
            return [text.format(fewest=ENOUGH_SALES)]
        few = [name for name, ratios in self.groups.items() if ratios.sales < ENOUGH_SALES]
        text = _("These groups have under {fewest} sales, too few to rely on: {groups}.")
        return [text.format(fewest=ENOUGH_SALES, groups=listing(few))] if few else []

    def to_dict(self) -> dict[str, Any]:
        return self.overall.to_dict() | {
            "trimmed": self.trimmed and self.trimmed.to_dict(),
            "basis": self.basis,
            "rows": asdict(self.counts) | {"unvalued": self.unvalued},
            "sampled": self.sampled,
            "ranges": RANGES,
            "by": self.by,
            "groups": {name: ratios.to_dict() for name, ratios in self.groups.items()},
            "warnings": self.warnings,
        }

    def as_text(self) -> str:
        return "\n".join([text_table(self.table()), "", *map(printable, self.describe())])

    def __repr__(self) -> str:
        return "\n".join([self.as_text(), *map(printable, self.warnings)])

    def _basis(self) -> Iterator[str]:
        if self.basis == "new":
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
            yield _("To see how it holds up on later sales, use 'fitline evaluate --latest'.")

    def _passed_over(self) -> Iterator[str]:
        counts, new = self.counts, self.basis == "new"
        reasons = {
            _("Rows passed over, as the model was fitted on them: {count:,}."): new
            and counts.fitted,
            _(
                "Rows passed over, as a model this large cannot tell them from its own: {count:,}."
            ): new and counts.untold,
            _("Rows passed over, with no price above zero: {count:,}."): counts.unpriced,
            _("Rows passed over, with no estimate: {count:,}."): self.unvalued,
        }
        yield from (text.format(count=count) for text, count in reasons.items() if count)
        if self.sampled:
            yield _("The study uses a random sample of the held-out sales.")


def ratio_study(
    model: Model, data: Any, by: str | None = None, *, latest: bool = False, **reading: Any
) -> RatioStudy:
    """Median ratio, COD, PRD and PRB on those sales in `data` that the model was not fitted on.

    If there are too few, the sales are cross-validated with the model's settings. With `latest`,
    the model is refitted on the earlier sales and judged on the latest fifth. `by` names a column
    to group by; the target's name gives price bands.
    """
    whole = open_table(data, settings_from(reading))
    if by is not None:
        by = find_name(by, [model.target, *model.features]) or whole.column(by).name
    table = with_model_columns(model, whole, *[by] if by in whole.columns else [])
    held = held_out(model, table, by, latest)
    valued = np.isfinite(held.estimates)
    if not valued.any():
        raise no_prices(model, table)
    sales, estimates = held.sales.take(valued), held.estimates[valued]
    prices = sales.numbers[model.target]
    overall, groups = Ratios.of(estimates, prices), {}
    if by is not None:
        if by == model.target:
            sales = Batch(0, sales.size, {by: _worth(estimates, prices, overall.median)})
        for name, rows in grouped(table.columns[by], sales):
            groups[name] = Ratios.of(estimates[rows], prices[rows])
    hint = sale_date(model) is not None and held.basis == "cross_validation"
    unvalued = int((~valued).sum())
    trimmed = _trimmed(estimates, prices)
    return RatioStudy(
        overall, trimmed, by, groups, held.basis, held.counts, unvalued, held.sampled, hint
    )


def study_if_suited(
    model: Model,
    data: Any,
    rows: int,
    *,
    ratios: bool | None,
    by: str | None,
    latest: bool,
    **reading: Any,
) -> tuple[RatioStudy | None, list[str]]:
    """The study that was asked for, or that suits a price; or else why there is none.

    `rows` is how many the data has. A study that nobody asked for neither fails nor takes long.
    """
    if ratios is False and (by or latest):
        raise FitlineError(
            _("{by} and {latest} shape the ratio study. Drop them, or {no_ratios}."),
            by=Option("by"),
            latest=Option("latest", True),
            no_ratios=Option("ratios", False),
        )
    if ratios or by or latest:
        return ratio_study(model, data, by, latest=latest, **reading), []
    if ratios is False or not values_property(model) or not is_table(data):
        return None, []
    if rows > MAX_ROWS_UNASKED:
        return None, [
            _("A ratio study of this many rows takes longer. Add {ratios} to make one.").format(
                ratios=Option("ratios", True)
            )
        ]
    try:
        return ratio_study(model, data, **reading), []
    except FitlineError as error:
        return None, [_("There is no ratio study. {reason}").format(reason=error)]


def values_property(model: Model) -> bool:
    """Whether the target is a price by its name or unit, so that a ratio study suits it."""
    target = model.design.target
    named = {"value", "valuation", "medv"} & set(name_words(target.name).split())
    return (is_price(target) or bool(named)) and model.column_stats.extents[target.name].mean > 0


def _trimmed(estimates: Floats, prices: Floats) -> Ratios | None:
    """One gift or mistyped price can multiply a COD, so the figures are also shown without."""
    ratios = estimates / prices
    low, high = np.quantile(ratios, [0.25, 0.75])
    usual = np.abs(ratios - (low + high) / 2) <= 3.5 * (high - low)
    return None if usual.all() else Ratios.of(estimates[usual], prices[usual])


def _worth(estimates: Floats, prices: Floats, median: float) -> Floats:
    """Half price, half estimate. By price alone, luck would make cheap homes look overvalued."""
    return (estimates / (median or 1) + prices) / 2


def _tilt(regressive: bool) -> str:
    if regressive:
        return _("Cheap homes are valued higher for their price than dear ones.")
    return _("Dear homes are valued higher for their price than cheap ones.")
