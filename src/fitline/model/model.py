"""The fitted model: plain data, with methods that hand it to the functions that use it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fitline.arrays import Floats, Integers, Tensor
from fitline.design.column_map import ColumnMap
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design
from fitline.inference.covariance import Covariance
from fitline.inference.residual_tests import ResidualTests, SerialCorrelation
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.statistics import FitStatistics, Inference
from fitline.io.account import Account
from fitline.io.notes import Guess, Note
from fitline.io.schema.roles import Schema
from fitline.io.schema.selection import LeftOutColumn
from fitline.io.streams import collected
from fitline.model.details import Details
from fitline.model.feature import Feature
from fitline.model.inputs import predict_any, predict_values, predict_weighted
from fitline.model.prediction import Interval, Kind, Predictions, Request
from fitline.model.results.maketables import MaketablesPlugin
from fitline.model.results.table import as_html, as_text
from fitline.model.results.terms import estimates
from fitline.model.scores import Validation
from fitline.settings import Settings
from fitline.solvers.least_squares import Alias
from fitline.solvers.preconditioning import PreconditionedStats
from fitline.stats.imputing import imputer_of
from fitline.stats.sufficient import SufficientStats

if TYPE_CHECKING:
    from fitline.auto.records import AutoDetails
    from fitline.media.records import MediaDetails
    from fitline.model.absorbed import AbsorbedEffects
    from fitline.model.descent import DescentDetails
    from fitline.model.display import Summary
    from fitline.model.influence import Influence
    from fitline.model.penalty import PenaltyDetails
    from fitline.model.results.coefficients import CovarianceMatrix
    from fitline.model.results.wald import WaldTest
    from fitline.model.uncertainty import Uncertainty

_VALUES = {kind: Request(kind=kind) for kind in ("median", "mean")}
_PLAIN = Details()


@dataclass(frozen=True, eq=False)
class UnpenalisedFit:
    """What an unpenalised fit has, and so a model with standard errors."""

    effects: Floats  # the solution in the inverse Gram's whitened coordinates
    vif: Floats  # each term's variance inflation factor; zero if it is aliased
    aliases: tuple[Alias, ...]
    preconditioned: PreconditionedStats | None  # the sums in better coordinates, if needed
    influential: tuple[int, ...] = ()  # data rows that each sway the fit, in a small table
    residual_tests: ResidualTests | None = None  # of a small table
    serial: SerialCorrelation | None = None
    wild: dict[str, tuple[int, ...]] | None = None  # by column, the data rows of its wild values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(MaketablesPlugin):
    """A fitted linear model. `coef[i]` belongs to `terms[i]`, in the data's own units.

    `terms`, `coef` and `inference` follow the formula. Arithmetic is done in the layout of
    `column_map`, which has numbers before levels; so are `layout_coef` and `covariance`.
    """

    intercept: float
    layout_coef: Floats
    settings: Settings
    design: Design
    column_map: ColumnMap
    column_stats: ColumnStats
    goodness: FitStatistics
    noise: ResidualDistribution
    account: Account
    notes: tuple[Note, ...] = ()
    table_schema: Schema = Schema()  # `schema` adds what came as arrays
    stats: SufficientStats | None = None  # kept so that rows can be added
    updated: bool = False
    approximate: bool = False  # whether `stats` only come near those of a fit on all the rows
    unpenalised: UnpenalisedFit | None = None
    details: Details | None = None  # what the method found; plain least squares has none
    instruments: Details | None = None  # what two stages found of them, beside any `details`
    application: Details | None = None  # what an application adds to that
    validation: Validation | None = None

    @cached_property
    def order(self) -> Integers:
        """For each of `terms`, its place in the layout."""
        return self.column_map.order(self.design)

    @property
    def terms(self) -> list[str]:
        return [self.column_map.terms[index] for index in self.order.tolist()]

    @cached_property
    def coef(self) -> Floats:
        return self.layout_coef[self.order]

    @property
    def target(self) -> str:
        return self.design.target.name

    @property
    def traits(self) -> Details:
        """The details, or where there are none the defaults of plain least squares."""
        return self.details or _PLAIN

    @property
    def parts(self) -> list[Details]:
        """The records that the model has: its application's, its method's, its instruments'."""
        return [part for part in (self.application, self.details, self.instruments) if part]

    def _details_tagged(self, tag: str) -> Any:
        """For the five names below, which are for users. The package asks `parts` instead."""
        return self.details if self.details and self.details.tag == tag else None

    @property
    def penalty(self) -> "PenaltyDetails | None":
        """The details of a ridge, lasso, elastic-net or sign-constrained fit."""
        return cast("PenaltyDetails | None", self._details_tagged("penalty"))

    @property
    def descent(self) -> "DescentDetails | None":
        """The details of a fit by gradient descent."""
        return cast("DescentDetails | None", self._details_tagged("descent"))

    @property
    def auto(self) -> "AutoDetails | None":
        """The details of an automatic fit."""
        return cast("AutoDetails | None", self._details_tagged("auto"))

    @property
    def media(self) -> "MediaDetails | None":
        """The details of a fit with channels."""
        return cast("MediaDetails | None", self._details_tagged("media"))

    @property
    def absorbed(self) -> "AbsorbedEffects | None":
        """The effects after "|" in the formula."""
        return cast("AbsorbedEffects | None", self._details_tagged("absorbed"))

    @property
    def lists_terms(self) -> bool:
        """Whether the terms are fit to read. If not, effects are shown by column."""
        return self.traits.lists_terms

    @property
    def left_out(self) -> tuple[LeftOutColumn, ...]:
        """The columns that fitline chose to leave out, each with its reason."""
        return self.table_schema.left_out

    @cached_property
    def schema(self) -> Schema:
        """Each column's type and role, and the reason for that role."""
        design = self.design
        return self.table_schema.completed(
            {
                "target": [design.target],
                "feature": design.columns,
                "weight": [design.weights],
                "cluster": [design.clusters],
            },
        )

    @cached_property
    def features(self) -> dict[str, Feature]:
        """The columns that a prediction needs, by name."""
        return {
            column.name: Feature.of(column, self.column_stats, column.name in self.design.measured)
            for column in self.design.columns
        }

    @cached_property
    def imputing_design(self) -> Design:
        """The design with an imputer. Where the fit met no gaps, it is derived on first use."""
        if self.design.imputer or not self.design.imputes:
            return self.design
        return replace(self.design, imputer=imputer_of(self.design, self.stats, self.column_stats))

    @cached_property
    def _ranges(self) -> Floats:
        """The lowest and the highest value seen, (2, columns), for flagging an array at once."""
        extents = (self.column_stats.extents.get(column.name) for column in self.design.columns)
        return np.array([(e.low, e.high) if e else (-np.inf, np.inf) for e in extents]).T.copy()

    @cached_property
    def covariance(self) -> Covariance | None:
        """Of the intercept and the coefficients; None if the method does not know it."""
        return self.noise.covariance(self.goodness)

    @cached_property
    def inference(self) -> Inference | None:
        """Standard errors, t, p and intervals; None where a penalty makes them invalid."""
        return self.layout_inference and self.layout_inference.reordered(self.order)

    @cached_property
    def layout_inference(self) -> Inference | None:
        if not self.unpenalised:
            return None
        inference = Inference.of(
            estimates(self), self.goodness, self.noise, self.unpenalised.effects
        )
        return self.application.widened(inference) if self.application else inference

    @cached_property
    def uncertainty(self) -> "Uncertainty":
        """Expected values with their intervals, for any sum or difference of rows."""
        from fitline.model.uncertainty import ByCovariance

        return (self.application and self.application.uncertainty(self)) or ByCovariance(self)

    @property
    def r2(self) -> float | None:
        return self.goodness.r2

    @property
    def guesses(self) -> list[Guess]:
        """The guesses that changed the data, each with its `kind`, `column` and `undo` option."""
        from fitline.model.guesses import guesses_of

        return guesses_of(self)

    @property
    def warnings(self) -> list[str]:
        from fitline.model.warnings import warnings_of

        return warnings_of(self)

    def predict(self, data: Any, *, kind: Kind = "median") -> Tensor:
        """One prediction a row, in the target's own unit.

        `data` is a file or table, whose columns match by name; a dict, for one row; or an array,
        whose columns match by place. For a log target, `kind` picks the median or the mean.
        """
        return predict_values(self, data, _VALUES.get(kind) or Request(kind=kind))

    def predict_interval(
        self,
        data: Any,
        level: float = 0.95,
        *,
        interval: Interval = "prediction",
        kind: Kind = "median",
        weights: Any = None,
    ) -> Predictions:
        """Predictions and flags, with an interval for a new row or ("confidence") for the fit.

        After a weighted fit, a lighter row gets a wider interval. Its weight comes from `weights`,
        or from the table's column of weights, and is otherwise the average.
        """
        request = Request(level, interval, kind)
        if weights is None:
            return predict_any(self, data, request)
        return predict_weighted(self, data, request, weights)

    def summary(self, level: float = 0.95) -> "Summary":
        """Prints the whole report. `to_pandas()` and `to_polars()` give the coefficient table."""
        from fitline.model.display import Summary

        return Summary(self, level)

    def vcov(self, terms: Sequence[str] | str | None = None) -> "CovarianceMatrix":
        """The covariance of the estimates, in the formula's order with the intercept first."""
        from fitline.model.results.coefficients import vcov

        return vcov(self, terms)

    def test(self, hypotheses: str | Sequence[str]) -> "WaldTest":
        """A joint F test of hypotheses such as "a = b, c / d = 1", under the model's errors."""
        from fitline.model.results.wald import wald_test

        return wald_test(self, hypotheses)

    def fitted(self, data: Any, y: Any = None, *, weights: Any = None) -> Any:
        """Each row's fitted value, on the fitted scale, given the model's data again.

        It is NaN for a row that the fit did not use. A pandas frame gets a Series with its index.
        """
        from fitline.model.influence import by_row

        return by_row(self, data, y, weights, "fitted")

    def residuals(self, data: Any, y: Any = None, *, weights: Any = None) -> Any:
        """Each row's target less its fitted value, in the form that `fitted` has."""
        from fitline.model.influence import by_row

        return by_row(self, data, y, weights, "residuals")

    def influence(self, data: Any, y: Any = None, *, weights: Any = None) -> "Influence":
        """Residual, leverage and Cook's distance of each fitted row, given the same data again."""
        from fitline.model.influence import influence_of

        return influence_of(self, data, y, weights)

    def update(self, data: Any, y: Any = None, *, weights: Any = None, **reading: Any) -> "Model":
        """The model that a fit on the old rows and these would give. This one does not change."""
        from fitline.api import update

        return update(self, collected(data), y, weights, reading)

    def to_dict(self) -> dict[str, Any]:
        """What `fitline fit --json` prints."""
        from fitline.model.record import record

        return record(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one JSON file, whole or not at all. `fitline.load` reads it."""
        from fitline.model.saving import save

        save(self, path)

    def __repr__(self) -> str:
        from fitline.model.display import sections_of

        return as_text(sections_of(self))

    def _repr_html_(self) -> str:
        from fitline.model.display import sections_of

        return as_html(sections_of(self))
