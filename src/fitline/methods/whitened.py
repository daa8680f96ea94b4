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

from fitline.arrays import Floats, Tensor
from fitline.data.derived_rows import DerivedRows, can_hold
from fitline.data.devices import beside, to_host
from fitline.data.sampling import Reservoir
from fitline.design.block import Block
from fitline.errors import FitlineError
from fitline.inference.covariance import RobustCovariance
from fitline.inference.residuals import ResidualDistribution
from fitline.inference.sandwich import estimator_for
from fitline.inference.scores import MAX_CORRELATED_GROUPS, MIN_PIECE_ROWS, LinearFit
from fitline.messages import _
from fitline.methods.method import Method
from fitline.methods.ols import fit_ols
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.details import Details
from fitline.model.model import Model
from fitline.settings import ErrorOptions
from fitline.solvers.dense_rows import host_weights
from fitline.solvers.whitened_piece import Arrow, WhitenedPiece
from fitline.spelling import Option
from fitline.stats.levels import adding

PIECE_CELLS = 2**18  # few enough to stay in the cache
SAMPLE_ROWS = 20_000  # enough for the quantiles of the residuals
ROUNDING = 1e-12  # as a share of the typical least-squares residual
LOST = 1e-10  # likewise: residuals so small have hardly a digit left


Slope = Callable[[Floats, Floats], Floats]  # of each row's loss, given residuals and weights


class LossOptimum(NamedTuple):
    """A method's answer. The last two fields make the sandwich for robust or clustered errors."""

    step: Floats  # in the whitened terms
    covariance: Floats | None  # of the step, under the method's own assumptions, if it has one
    details: Details
    slope: Slope  # per unit of weight: at the optimum, Σ w slope t = 0
    hessian: Callable[[WhitenedPiece], Arrow]  # what some rows add to that of the loss


@dataclass(frozen=True, eq=False)
class _SlopeFit(LinearFit):
    """Gives the slopes of a loss in place of residuals, so that an `Estimator` sums its scores."""

    slope: Slope

    def residual_values(self, block: Block) -> Tensor:
        residuals = super().residual_values(block)
        return beside(self.slope(to_host(residuals), host_weights(block)), residuals)


class WhitenedRows:
    """The rows of a first pass, as pieces. `start` is their least-squares model."""

    def __init__(self, first: FirstPass, start: Model) -> None:
        assert start.goodness.rank
        self.count, self.rank, self._start = first.stats.count, start.goodness.rank, start
        source = first.problem.rows
        self._rows = rows = DerivedRows(source, source.design, partial(_pieces, start))
        if source.is_local and can_hold(self.count * (first.column_map.n_solved + 4)):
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
        moved = _moved(self._start, step)
        assert moved.unpenalised
        slopes = moved.unpenalised.effects / moved.goodness.weight**0.5
        slopes = np.append(slopes, moved.layout_coef[moved.column_map.n_solved :])
        return len(slopes) > 0 and bool(np.abs(slopes).max() < self.rounding)


@dataclass(frozen=True, kw_only=True)
class OtherLoss(ErrorOptions, Method):
    """A method that minimises a loss other than the squared error. It writes only `solve`."""

    @abstractmethod
    def solve(self, rows: WhitenedRows) -> LossOptimum: ...

    def fit(self, problem: Problem) -> Model:
        return self.fit_after(problem.summarise())

    def fit_after(self, first: FirstPass) -> Model:
        """The model of rows whose first pass is made."""
        settings = first.problem.settings
        are_correlated = settings.cluster_by or settings.errors == "hac"
        if are_correlated and first.column_map.n_eliminated >= MAX_CORRELATED_GROUPS:
            # The sandwich needs the covariances between levels, which elimination would not keep.
            first = replace(first, column_map=first.column_map.without_elimination())
        check_width(len(first.column_map.terms))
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
    if np.median(np.abs(sample.residuals(step))) >= lost:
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
    units = np.sqrt(inverse_gram.own)
    for part in block.pieces(max(PIECE_CELLS // (len(inverse_gram.centre) + 1), MIN_PIECE_ROWS)):
        (terms, groups), levels = inverse_gram.whitened(part, column_map), None
        constant = int(start.design.intercept and groups is None)
        t = np.empty((len(part), constant + terms.shape[1]), order="F")
        t[:, :constant], t[:, constant:] = units[0], to_host(terms)
        if groups is not None:
            levels = adding(groups, len(units), units[groups]).T
        y = to_host(fit.residual_values(part))
        yield WhitenedPiece(t, y, host_weights(part), part.indices, levels)


def _drawn(size: int, seed: int, among: int, piece: WhitenedPiece) -> Reservoir[WhitenedPiece]:
    return Reservoir.of(piece, piece.indices, size, seed, among)


def _model(start: Model, found: LossOptimum, sample: WhitenedPiece) -> Model:
    moved = _moved(start, found.step)
    inverse_gram, goodness = start.noise.inverse_gram, start.goodness
    assert moved.unpenalised and goodness.df_resid
    residuals = sample.residuals(found.step)
    # As for a row of average weight, and as large as those of rows that the fit did not see.
    scaled = residuals * np.sqrt(sample.weights * goodness.count / goodness.weight)
    noise = ResidualDistribution.from_residuals(
        scaled * (goodness.count / goodness.df_resid) ** 0.5, inverse_gram
    )
    is_log = start.design.transform in ("log", "log1p")
    return replace(
        moved,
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
            moved.unpenalised,
            preconditioned=None,
            influential=(),
            residual_tests=None,
            serial=moved.unpenalised.serial if start.settings.errors == "classical" else None,
        ),
        details=found.details,
        stats=None,
    )


def _moved(start: Model, step: Floats) -> Model:
    """The least-squares model, with its coefficients moved by a step."""
    inverse_gram, unpenalised = start.noise.inverse_gram, start.unpenalised
    assert inverse_gram and unpenalised
    units = _units(start)
    padded = np.pad(step, (len(units) - len(step), 0))
    means, effects = np.split(units * padded, [len(inverse_gram.own)])
    shift, change = inverse_gram.unwhitened(means, effects)
    return replace(
        start,
        intercept=start.intercept + shift,
        layout_coef=start.layout_coef + change,
        unpenalised=replace(unpenalised, effects=unpenalised.effects + effects),
    )


def _units(model: Model) -> Floats:
    """What a unit of a step adds to each group's mean, and to each whitened coefficient.

    With no intercept the first is zero, and a step has no entry for it.
    """
    inverse_gram = model.noise.inverse_gram
    assert inverse_gram
    return np.append(np.sqrt(inverse_gram.own), np.ones(len(inverse_gram.centre)))


def _with_errors(model: Model, found: LossOptimum, first: FirstPass, rows: WhitenedRows) -> Model:
    """The model with its method's own covariance, or with the sandwich that its settings name."""
    units, inverse_gram = _units(model), model.noise.inverse_gram
    covariance, meat = found.covariance, None
    assert inverse_gram and covariance is not None
    unused, scales = len(units) - rows.rank, np.outer(units, units)
    if estimator := estimator_for(model.settings):
        fit = _SlopeFit(
            model.column_map, inverse_gram, model.intercept, model.layout_coef, found.slope
        )
        meat = estimator.estimate(first.problem.rows, fit, first.stats, rows.rank)
        scores = meat.whole()[unused:, unused:] / scales[unused:, unused:]
        covariance = rows.reduce(found.hessian).inverse().around(scores)
    whole = scales * np.pad(covariance, (unused, 0))
    robust = RobustCovariance.of_matrix(whole, len(inverse_gram.own), like=meat)
    return replace(model, noise=replace(model.noise, robust_covariance=robust))
