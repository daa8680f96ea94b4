"""What a model remembers of its carry-over and diminishing returns, and how sure they are."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import Block, Coded
from fitline.design.design import Design
from fitline.design.encoding import encode_features
from fitline.formatting import figure
from fitline.inference.statistics import Inference
from fitline.io.batch import DAYS_IN_YEAR, Batch
from fitline.media.history import History
from fitline.media.hyperparameters import Hyperparameter, moved_by, part_of, repeated, turned
from fitline.media.market import market_of
from fitline.media.periods import carriers
from fitline.messages import _
from fitline.model.details import Details, require
from fitline.model.prediction import Request
from fitline.model.term_rows import TermRows
from fitline.model.uncertainty import Band, Uncertainty

if TYPE_CHECKING:
    from fitline.model.model import Model

DRAWN_CELLS = 2**22  # draws × rows that are worked out at once
VARIANCE_DRAWS = 128  # from which a prediction's variance is taken
# The lower end over the median, for a normal that is cut off two deviations below its mean.
NEAR_ZERO = 0.16
PERSISTENT = 0.4  # the correlation of neighbouring errors from which a formula gets a warning
STRAIGHT = 50  # times the usual spend: a curve whose half lies beyond is as good as a line


@dataclass(frozen=True, eq=False, kw_only=True)
class Tuning(Details):
    """The record of a model's carry-over and curves, whether of a formula or of a media model.

    The draws are joint: row i of `draws` and of `coef` make one model that the data allows.
    """

    tag = "tuning"

    clock: str | None = None  # the column that carry-over follows
    period: float | None = None  # in days, or in the clock's own unit if it is no date
    dated: bool = False
    absent: int = 0  # periods between the first and the last that have no row
    hyperparameters: tuple[Hyperparameter, ...] = ()  # none if the formula gave every parameter
    chosen: tuple[float, ...] = ()
    usual: tuple[float, ...] = ()  # by parameter: the mean size of what its factor takes
    validated: bool = True  # or else they are a media model's, whose details describe them
    rows: int = 0  # that the search used
    sampled: bool = False  # whether there were more
    draws: Floats | None = None  # (m, parameters)
    coef: Floats | None = None  # (m, 1 + terms), the intercept first
    ar1: float = 0.0  # the correlation of each error with the one before, as allowed for

    def fitted(
        self,
        model: "Model",
        batch: Batch,
        count: int | None = None,
        columns: Collection[str] | None = None,
        summed: bool = False,
    ) -> Floats:
        """Each row's value on the fitted scale: as estimated, then under each of the first draws.

        With `columns`, only the terms that use one of them are added up. With `summed`, a
        row may hold others' values too, so that only the total counts, which is quicker to find.
        """
        assert self.draws is not None and self.coef is not None
        draws = np.vstack([self.chosen, self.draws[:count]])
        coef = np.vstack([np.append(model.intercept, model.layout_coef), self.coef[:count]])
        design, filled = model.imputing_design, batch
        if columns is None and design.imputer and (completion := design.imputer.complete(batch)):
            filled = completion.batch
        wanted = [t for t in design.terms if columns is None or {*t.columns} & {*columns}]
        # The model's own terms hold the estimate, so without draws none of them moves.
        moves = [moved_by(term, self.hyperparameters) & (count != 0) for term in wanted]
        fixed = [term for term, own in zip(wanted, moves, strict=True) if not own.any()]
        part, dense = part_of(design, fixed)
        x, groups = _encoded(part, batch)
        values: Floats = coef[:, :1] + coef[:, 1:][:, dense] @ x.T
        if groups:
            values += _levels(model, groups, coef)
        design = replace(design, imputer=None)
        for term, own in zip(wanted, moves, strict=True):
            if not own.any():
                continue
            # A curve that many draws share is worked out once.
            _shapes, first, shape = np.unique(draws[:, own], True, True, axis=0)
            part, dense = part_of(design, [term])
            part = turned(part, self.hyperparameters, draws[first])
            needed = filled.select([*term.columns, market_of(design).region or ""])
            for start in range(0, batch.size, size := DRAWN_CELLS // len(draws)):
                run = slice(start, start + size)
                rows, added = needed.take(run), values[:, run]
                x, groups = _encoded(part, repeated(rows, len(first)))
                x = x.reshape(len(first), rows.size, -1)
                x = x.sum(axis=1, keepdims=True) if summed else x
                added[:, : x.shape[1]] += np.einsum("mij,mj->mi", x[shape], coef[:, 1:][:, dense])
                for group in groups:  # the copies of a row have one level, and differ in value
                    codes = group.codes[: rows.size]
                    scales = np.ones(group.codes.shape) if group.values is None else group.values
                    scales = scales.reshape(-1, rows.size)
                    if summed:
                        each, codes = codes, np.unique(codes)
                        scales = scales @ (each[:, None] == codes)
                    levels = _levels(model, (replace(group, codes=codes, values=None),), coef)
                    added[:, : len(codes)] += levels * scales[shape]
        return values

    def fit_variance(self, model: "Model", batch: Batch) -> Floats | float:
        """The variance of each row's fitted value over the draws."""
        if not self.hyperparameters:
            return 0.0
        count = VARIANCE_DRAWS // (4 if self.sampled else 1)  # from many rows, it matters little
        variance: Floats = self.fitted(model, batch, count)[1:].var(axis=0, ddof=1)
        return variance

    def noise_factor(self, model: "Model", batch: Batch) -> Floats:
        return market_of(model.design).row_noise(batch) ** 2

    def uncertainty(self, model: "Model") -> "ByDraws | None":
        return ByDraws(model, self) if self.hyperparameters else None

    def flag_texts(self) -> dict[str, str]:
        return {
            "undated": _(
                "With no {name}, this is an average period in which the spend has long been the "
                "same."
            ),
            "after_gap": _(
                "No spend is known for the period before this {name}, so it counts as none."
            ),
        }

    def pictures(self, model: "Model") -> list[str]:
        curved = any(factor.function == "saturate" for factor in model.design.factors)
        return [*["response"] * curved, *["carryover"] * bool(self.clock)]

    def why_no_update(self) -> str:
        return _(
            "A model with carry-over or tuned parameters cannot take new rows, since they "
            "change its terms. Fit again on all the rows."
        )

    def check(self, model: "Model") -> None:
        if self.hyperparameters or self.draws is not None:
            count, width = 0 if self.draws is None else len(self.draws), len(self.hyperparameters)
            shapes = [None if part is None else part.shape for part in (self.draws, self.coef)]
            require(shapes == [(count, width), (count, len(model.coef) + 1)], "draws")
            require(count > 1 and len(self.chosen) == width, "draws")

    def widened(self, inference: Inference) -> Inference:
        if self.coef is None:
            return inference
        drawn = np.sqrt(np.mean((self.coef - inference.estimates) ** 2, axis=0))
        errors = np.maximum(inference.std_errors, drawn)
        return replace(inference, std_errors=errors, f=None, covariance=None)

    def parameters(self) -> list[dict[str, Any]]:
        """Each tuned parameter, with its 95% range."""
        if self.draws is None:
            return []
        ends = np.quantile(self.draws, [0.025, 0.975], axis=0).T.tolist()
        return [
            {
                "column": hyperparameter.column,
                "parameter": hyperparameter.name,
                "value": value,
                "lower": min(low, value),
                "upper": max(high, value),
            }
            for hyperparameter, value, (low, high) in zip(
                self.hyperparameters, self.chosen, ends, strict=True
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        known = {name: getattr(self, name) for name in ("clock", "period", "absent", "rows")}
        return known | {"persistence": self.ar1, "parameters": self.parameters()}

    def describe(self) -> list[str]:
        lines = []
        if self.clock:
            text = _("Carry-over follows {column}, in steps of {period}.")
            if self.dated:
                text = _("Carry-over follows {column}, in periods of {period} days.")
            lines.append(text.format(column=self.clock, period=figure(self.period, 3)))
        if not self.validated:
            return lines
        if self.hyperparameters:
            text = _("Chosen from {rows:,} rows (95% range); intervals allow for this:")
            lines.append(text.format(rows=self.rows))
        shown = zip(self.parameters(), self.usual, strict=True)
        return lines + [
            "  " + _sentence(p, usual) for p, usual in shown if p["parameter"] != "opening"
        ]

    def warnings(self) -> list[str]:
        lines = []
        if self.absent:
            lines.append(
                _(
                    "Periods of {column} without a row: {count:,}. Carry-over takes them to have "
                    "had no spend. If they had some, add their rows and leave the target empty."
                ).format(column=self.clock, count=self.absent)
            )
        if self.validated and self.ar1 > PERSISTENT:
            lines.append(
                _(
                    "The errors of neighbouring periods are alike (correlation {value:.2f}), so "
                    "something that moves slowly is missing, and may be credited to a channel. "
                    "Add season({column}), {column} as a trend, or columns such as price."
                ).format(value=self.ar1, column=self.clock)
            )
        return lines


def drawn_band(stack: Floats, level: float) -> Band:
    """Each column's value, with an interval from the quantiles of its draws.

    Draws that cannot be negative never hold zero, even for a channel that does nothing. So an
    interval that comes as near to zero as that of an insignificant effect would, starts there.
    """
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    lower, median, upper = np.quantile(stack[1:], shares, axis=0, method="weibull")
    lower = np.where((stack.min(axis=0) >= 0) & (lower < NEAR_ZERO * median), 0, lower)
    return Band(stack[0], np.minimum(lower, stack[0]), np.maximum(upper, stack[0]))


@dataclass(frozen=True, eq=False)
class ByDraws(Uncertainty):
    """Each draw is one set of curves and coefficients that the data allows."""

    tuning: Tuning

    def scores(self, batch: Batch, changed: Collection[str] | None) -> Floats:
        return np.asarray(self.tuning.fitted(self.model, batch, 0, changed)[0])

    def stack(
        self, batch: Batch, changed: Collection[str] | None = None, draws: int | None = None
    ) -> Floats:
        design = self.model.design
        needed = None if design.transform else changed
        return design.restore(self.tuning.fitted(self.model, batch, draws, needed))

    def total(self, batch: Batch, changed: Collection[str] | None, draws: int | None) -> Floats:
        if self.model.design.transform:
            return super().total(batch, changed, draws)
        values = self.tuning.fitted(self.model, batch, draws, changed, summed=True)
        return np.asarray(values.sum(axis=1))

    def band(self, stack: Floats, level: float) -> Band:
        Request(level)  # refuses a level that is none
        return drawn_band(stack, level)


def tuning_of(model: "Model") -> Tuning:
    """The model's own, or else an empty one: with no clock, and nothing tuned."""
    return Tuning.of(model) or Tuning()


def timing_of(design: Design) -> Tuning:
    """A tuning that knows only which column the design's carry-over follows, and in what steps."""
    for factor in carriers(design).values():
        if history := History.of(factor):
            clock = next(column for column in design.columns if column.name == factor.columns[1])
            dated = clock.kind == "date"
            period = round(history.period * DAYS_IN_YEAR, 6) if dated else history.period
            return Tuning(clock=clock.name, period=period, dated=dated, absent=history.absent)
    return Tuning()


def _encoded(design: Design, rows: Batch) -> tuple[Floats, tuple[Coded, ...]]:
    """With NaN in the rows that some term cannot take."""
    x, groups, invalid = encode_features(design, rows)
    for _term, unusable in invalid:
        x[unusable] = np.nan
    return x, groups


def _levels(model: "Model", groups: tuple[Coded, ...], coef: Floats) -> Floats:
    """What these groups add to each row under each row of `coef`, as (draws, rows)."""
    size = len(groups[0].codes)
    block = Block(np.empty((size, 0)), np.zeros(size), None, range(size), groups)
    return TermRows(model, block).times(coef[:, 1:].T).T


def _sentence(found: dict[str, Any], usual: float) -> str:
    ends = {end: found[end] for end in ("value", "lower", "upper")}
    if found["parameter"] == "decay":
        return _(
            "{column} carries {value:.0%} of its effect over to later periods "
            "({lower:.0%} to {upper:.0%})."
        ).format(column=found["column"], **ends)
    if found["value"] > STRAIGHT * usual:
        text = _("{column} shows no diminishing returns.")
    elif found["upper"] > STRAIGHT * usual:
        text = _("{column} reaches half of its ceiling at {value} ({lower} to no ceiling).")
    else:
        text = _("{column} reaches half of its ceiling at {value} ({lower} to {upper}).")
    return text.format(column=found["column"], **{end: figure(x, 3) for end, x in ends.items()})
