"""The base of the methods that start from least squares and then minimise another loss.

They work on whitened terms, which are orthonormal, and on the least-squares residuals. What they
find is a step from the least-squares answer, so the columns' units and offsets cost no digits.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Integers, Tensor
from fitline.data.derived_rows import DerivedRows, can_hold
from fitline.data.devices import beside, to_host
from fitline.data.sampling import Reservoir
from fitline.design.block import Block
from fitline.errors import FitlineError
from fitline.inference.covariance import RobustCovariance
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.sandwich import estimator_for
from fitline.inference.scores import LinearFit
from fitline.messages import _
from fitline.methods.method import Method
from fitline.methods.ols import fit_ols
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.details import Details
from fitline.model.model import Model
from fitline.settings import ErrorOptions
from fitline.spelling import Option

PIECE_CELLS = 2**18  # few enough to stay in the cache
SAMPLE_ROWS = 20_000  # enough for the quantiles of the residuals
ROUNDING = 1e-12  # as a share of the typical least-squares residual
LOST = 1e-10  # likewise: residuals so small have hardly a digit left


class WhitenedPiece(NamedTuple):
    """Some rows, in the whitened terms."""

    t: Floats  # (rows, rank); with an intercept, its column comes first
    y: Floats  # the residuals of least squares
    weights: Floats
    indices: Integers

    def take(self, rows: Any) -> "WhitenedPiece":
        return WhitenedPiece(*(part[rows] for part in self))

    @staticmethod
    def joined(pieces: list["WhitenedPiece"]) -> "WhitenedPiece":
        return WhitenedPiece(*map(np.concatenate, zip(*pieces, strict=True)))


Slope = Callable[[Floats, Floats], Floats]  # of each row's loss, given residuals and weights


class LossOptimum(NamedTuple):
    """A method's answer. The last two fields make the sandwich for robust or clustered errors."""

    step: Floats  # in the whitened terms
    covariance: Floats | None  # of the step, under the method's own assumptions, if it has one
    details: Details
    slope: Slope  # per unit of weight: at the optimum, Σ w slope t = 0
    hessian: Callable[[WhitenedPiece], Floats]  # what some rows add to that of the loss


@dataclass(frozen=True, eq=False)
class _SlopeFit(LinearFit):
    """Gives the slopes of a loss in place of residuals, so that an `Estimator` sums its scores."""

    slope: Slope

    def residual_values(self, block: Block) -> Tensor:
        residuals = super().residual_values(block)
        return beside(self.slope(to_host(residuals), _weights(block)), residuals)


class WhitenedRows:
    """The rows of a first pass, as pieces. `start` is their least-squares model."""

    def __init__(self, first: FirstPass, start: Model) -> None:
        assert start.goodness.rank
        self.count, self.rank, self._start = first.stats.count, start.goodness.rank, start
        source = first.problem.rows
        self._rows = rows = DerivedRows(source, source.design, partial(_pieces, start))
        if source.is_local and can_hold(self.count * (self.rank + 3)):
            self._rows = replace(rows, held=rows.reduce(lambda piece: [piece]))

    def reduce(self, work: Callable[[WhitenedPiece], Any]) -> Any:
        return self._rows.reduce(work)

    def sample(self, size: int = SAMPLE_ROWS) -> WhitenedPiece:
        draw = partial(_drawn, size, self._start.settings.seed, self.count)
        return WhitenedPiece.joined(self.reduce(draw).rows())

    @cached_property
    def usual_sample(self) -> WhitenedPiece:
        return self.sample()

    @cached_property
    def rounding(self) -> float:
        """A difference in the fitted values below this is rounding error."""
        return ROUNDING * float(np.median(np.abs(self.usual_sample.y)))

    def is_flat(self, step: Floats) -> bool:
        """Whether this step cancels every slope, as it does where most targets are the same."""
        start = self._start
        assert start.unpenalised
        slopes = start.unpenalised.effects + step[int(start.design.intercept) :]
        size = self.rounding * start.goodness.weight**0.5
        return len(slopes) > 0 and bool(np.linalg.norm(slopes) < size)


@dataclass(frozen=True, kw_only=True)
class OtherLoss(ErrorOptions, Method):
    """A method that minimises a loss other than the squared error. It writes only `solve`."""

    @abstractmethod
    def solve(self, rows: WhitenedRows) -> LossOptimum: ...

    def fit(self, problem: Problem) -> Model:
        return self.fit_after(problem.summarise())

    def fit_after(self, first: FirstPass) -> Model:
        """The model of rows whose first pass is made."""
        first = replace(first, column_map=first.column_map.without_elimination())
        check_width(len(first.column_map.terms))
        settings = first.problem.settings
        classical = replace(first.problem, settings=settings.with_classical_errors())
        start = replace(fit_ols(replace(first, problem=classical)), settings=settings)
        if not start.goodness.df_resid or not start.goodness.rank:
            text = _("This method needs more rows than terms. Use fewer features, or add {cure}.")
            raise FitlineError(text, cure=Option("method", "ridge"))
        rows = WhitenedRows(first, start)
        found = self.solve(rows)
        _check_digits(first, rows.usual_sample, found.step)
        model = _model(start, found, rows.usual_sample)
        if rows.is_flat(found.step):
            level = model.intercept + model.layout_coef[: len(mean := first.stats.mean[:-1])] @ mean
            level *= abs(level) > rows.rounding and model.design.intercept
            model = replace(model, intercept=float(level), layout_coef=np.zeros(len(model.coef)))
        if found.covariance is None:
            return replace(model, unpenalised=None)
        return _with_errors(model, found, first, rows)


def _check_digits(first: FirstPass, sample: WhitenedPiece, step: Floats) -> None:
    """Refuse a target so wild that least squares' residuals have rounded the others away."""
    lost = LOST * np.median(np.abs(sample.y))
    if np.median(np.abs(sample.y - sample.t @ step)) >= lost:
        return
    rows, ends = first.problem.rows, (first.stats.low[-1], first.stats.high[-1])
    if np.median(rows.reduce(_target_spread)) < lost:  # or else the rows truly lie on the fit
        text = _(
            "{target} reaches {value:g}, so far beyond its usual values that they would lose their "
            "digits. That is probably a code for missing. Correct or remove such rows."
        )
        raise FitlineError(text, target=rows.design.target.name, value=max(ends, key=abs))


def _target_spread(block: Block) -> list[float]:
    """The typical distance from the median, among the targets that differ from it."""
    y = to_host(block.y)
    distances = np.abs(y - np.median(y))
    return [float(np.median(distances[distances > 0])) if distances.any() else np.inf]


def _pieces(start: Model, block: Block) -> Iterator[WhitenedPiece]:
    inverse_gram, column_map = start.noise.inverse_gram, start.column_map
    assert inverse_gram
    fit = LinearFit(column_map, inverse_gram, start.intercept, start.layout_coef)
    for part in block.pieces(max(PIECE_CELLS // (len(inverse_gram.centre) + 1), 1024)):
        t = np.empty((len(part), start.goodness.rank or 0), order="F")
        t[:, :1] = inverse_gram.own[0] ** 0.5
        t[:, int(start.design.intercept) :] = to_host(inverse_gram.whitened(part, column_map)[0])
        yield WhitenedPiece(t, to_host(fit.residual_values(part)), _weights(part), part.indices)


def _weights(block: Block) -> Floats:
    return np.ones(len(block)) if block.weights is None else to_host(block.weights)


def _drawn(size: int, seed: int, among: int, piece: WhitenedPiece) -> Reservoir[WhitenedPiece]:
    return Reservoir.of(piece, piece.indices, size, seed, among)


def _model(start: Model, found: LossOptimum, sample: WhitenedPiece) -> Model:
    inverse_gram, goodness = start.noise.inverse_gram, start.goodness
    assert inverse_gram and start.unpenalised and goodness.df_resid
    shift, step = np.split(_units(start) @ found.step, [1])
    residuals = sample.y - sample.t @ found.step
    # As for a row of average weight, and as large as those of rows that the fit did not see.
    scaled = residuals * np.sqrt(sample.weights * goodness.count / goodness.weight)
    noise = ResidualDistribution.from_residuals(
        scaled * (goodness.count / goodness.df_resid) ** 0.5, inverse_gram
    )
    is_log = start.design.transform in ("log", "log1p")
    return replace(
        start,
        intercept=float(start.intercept + shift[0] + inverse_gram.at_zero @ step),
        layout_coef=start.layout_coef + inverse_gram.factor @ step,
        goodness=replace(
            goodness, rss=goodness.rss + float(found.step @ found.step), least_squares=False
        ),
        noise=replace(
            noise,
            df=goodness.df_resid,
            bias=float(np.average(residuals, weights=sample.weights)),
            smear=float(np.average(np.exp(residuals), weights=sample.weights)) if is_log else None,
        ),
        unpenalised=replace(
            start.unpenalised,
            effects=start.unpenalised.effects + step,
            preconditioned=None,
            influential=(),
            residual_tests=None,
            serial=start.unpenalised.serial if start.settings.errors == "classical" else None,
        ),
        details=found.details,
        stats=None,
    )


def _units(model: Model) -> Floats:
    """From the whitened terms to the columns [1, t] that a covariance is kept for."""
    inverse_gram = model.noise.inverse_gram
    assert inverse_gram
    units = np.eye(len(inverse_gram.centre) + 1)[:, int(not model.goodness.intercept) :]
    units[0] *= inverse_gram.own[0] ** 0.5
    return units


def _with_errors(model: Model, found: LossOptimum, first: FirstPass, rows: WhitenedRows) -> Model:
    """The model with its method's own covariance, or with the sandwich that its settings name."""
    units, inverse_gram = _units(model), model.noise.inverse_gram
    assert inverse_gram and found.covariance is not None
    robust = RobustCovariance.of_matrix(units @ found.covariance @ units.T)
    if estimator := estimator_for(model.settings):
        fit = _SlopeFit(
            model.column_map, inverse_gram, model.intercept, model.layout_coef, found.slope
        )
        meat = estimator.estimate(first.problem.rows, fit, first.stats, rows.rank)
        bread = units @ np.linalg.pinv(rows.reduce(found.hessian), hermitian=True)
        robust = meat.transformed(bread @ (units / np.vecdot(units.T, units.T)).T)
    return replace(model, noise=replace(model.noise, robust_covariance=robust))
