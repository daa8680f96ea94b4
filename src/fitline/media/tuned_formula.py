"""Chooses the carry-over and diminishing returns that a formula leaves open.

The sampler is the media model's. Each column with open parameters stands in it as a channel, whose
candidate curves are what that column's terms would add to the fit under candidate parameters.
Coefficients, which in a formula may have either sign, then come from least squares on each draw.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtr

from fitline.arrays import Floats
from fitline.data.dataset import Dataset
from fitline.design.design import Design, Factor, nested, rewritten
from fitline.design.encoding import encode
from fitline.errors import FitlineError
from fitline.inference.residuals import ResidualDistribution
from fitline.io.batch import Batch
from fitline.media.estimator.candidates import KEPT, ShapeProposal
from fitline.media.estimator.curves import beyond
from fitline.media.estimator.noise import Noise
from fitline.media.history import History
from fitline.media.hyperparameters import TUNABLE, hyperparameters_of, repeated, turned
from fitline.media.periods import carriers
from fitline.media.tuning import DRAWN_CELLS, Tuning, timing_of
from fitline.messages import _
from fitline.methods.inputs import solved
from fitline.methods.problem import Problem
from fitline.methods.validation import validated
from fitline.model.contrasts import model_matrix
from fitline.model.model import Model
from fitline.solvers import gibbs
from fitline.spelling import Option

MAX_ROWS = 2_000  # that the search uses
MAX_OPEN = 30  # calls with open parameters
MAX_TERMS = 300
SPARE_ROWS = 5  # beyond one for each term and parameter
MAX_DECAY = 0.95
STAND_IN = 0.5000001  # an open parameter before the search: no formula is likely to hold it
# Prior chances. Were "none" just the end of a range, no interval would reach a truth there.
PLAIN = 0.5  # of no carry-over, and of no bend
NO_OPENING = 0.25  # of no stock before the first date
ALL_CANDIDATES = 1_500  # in a round, shared among the columns
MAX_CANDIDATES = 384  # for one column
MIN_ROUNDS = 3
MAX_ROUNDS = 12  # enough to close in on the parameters of an exact fit


def fit_tuned(problem: Problem) -> Model:
    """The model of a formula, by the problem's own method, once its open parameters are chosen."""
    problem, tuning = tuned(problem)
    model = with_tuning(solved(problem), problem, tuning) if tuning else solved(problem)
    return validated(model, problem.rows)


def tuned(problem: Problem) -> tuple[Problem, Tuning | None]:
    """The problem whose factors have their histories and all their parameters, by a search."""
    design = problem.rows.design
    if not problem.settings.formula or not (carriers(design) or _open(design)):
        return problem, None
    problem.rows.local(_("Carry-over or tuning"))
    design = design.continued(problem.rows.batches)
    factors, tuning = _open(design), timing_of(design)
    filled = _with_values(design, factors, [STAND_IN] * 2 * len(factors))
    problem = replace(problem, rows=replace(problem.rows, design=filled))
    batch, total = _sample(problem.rows, tuning.clock)
    if not factors:
        return problem, tuning
    first, opened = problem.summarise(), _twins(design, filled, factors)
    terms, hyperparameters = len(first.column_map.terms), hyperparameters_of(opened)
    _check(problem, len(factors), terms, batch.size - len(hyperparameters))
    tuning = replace(
        tuning,
        hyperparameters=hyperparameters,
        usual=tuple(_usual(factor, batch) for factor in opened for _param in factor.params),
        rows=batch.size,
        sampled=total > batch.size,
    )
    blank = first.model(0.0, np.zeros(terms), 0.0, ResidualDistribution(None))
    tuning = _searched(blank, tuning, batch)
    filled = _with_values(design, factors, list(tuning.chosen))
    tuning = replace(tuning, hyperparameters=hyperparameters_of(_twins(design, filled, factors)))
    return replace(problem, rows=replace(problem.rows, design=filled)), tuning


def with_tuning(model: Model, problem: Problem, tuning: Tuning) -> Model:
    """The model with coefficients for each draw, and a spread that counts the tuned parameters."""
    if tuning.draws is None:
        return replace(model, application=tuning)
    batch, _total = _sample(problem.rows, tuning.clock)
    y, noise = _target(model, tuning, batch)
    # Terms that these rows say nothing about keep the model's own coefficients.
    known, coef = np.append(model.intercept, model.layout_coef), []
    random = np.random.default_rng([problem.settings.seed, 1])
    for terms in _terms(model, tuning, batch, tuning.draws):
        white = noise.whiten(terms[:, None])
        errors = noise.whiten(y[None]) - known @ white
        change, shock = _least_squares(white, np.array([errors, random.normal(size=len(y))]))
        squares = np.sum((errors - change @ white) ** 2)
        sigma = np.sqrt(squares / random.chisquare(len(y) - len(known)))
        coef.append(known + change + sigma * shock)
    spread = model.noise
    if model.unpenalised and spread.df and spread.sigma:
        df = spread.df - len(tuning.hyperparameters)
        spread = replace(spread, df=df, sigma=spread.sigma * (spread.df / df) ** 0.5)
    return replace(model, application=replace(tuning, coef=np.array(coef)), noise=spread)


def _searched(model: Model, tuning: Tuning, batch: Batch) -> Tuning:
    """The tuning with its chosen values, its draws, and the correlation of the errors."""
    random, (y, noise) = np.random.default_rng(model.settings.seed), _target(model, tuning, batch)
    columns = np.array([hyperparameter.column for hyperparameter in tuning.hyperparameters])
    owns = np.unique(columns)[:, None] == columns  # (channels, parameters)
    proposals = [ShapeProposal.prior(own.sum()) for own in owns]
    count, centre = min(ALL_CANDIDATES // len(owns), MAX_CANDIDATES), np.zeros(len(columns))
    before, *after = _terms(model, tuning, batch, _values(tuning, 1 + np.vstack([centre, owns])))
    moves = np.any(after != before, axis=2)  # (channels, terms)
    still = ~moves.any(axis=0)
    for done in range(1, MAX_ROUNDS + 1):
        chosen = _values(tuning, centre)
        terms = next(_terms(model, tuning, batch, chosen[None]))
        white, target = noise.whiten(terms[:, None]), noise.whiten(y[None])
        coef = _least_squares(white, target)
        points, log_prior = zip(*(own.draw(count, random) for own in proposals), strict=True)
        curves = []
        for own, moved, tried in zip(owns, moves * coef, points, strict=True):
            shapes = np.tile(centre, (count, 1))
            shapes[:, own] = tried
            draws, each = _values(tuning, shapes), np.tile(moved, (count, 1))
            added = replace(tuning, chosen=tuple(chosen), draws=draws, coef=each).fitted(
                model, batch
            )
            # A product of several channels' curves must count once in all.
            curves += [*(added[1:] - moved * (1 - 1 / (moves.sum(axis=0) + still)) @ terms)]
        left = noise.whiten(np.array([*curves, y])[:, None])
        basis = orth((white / _lengths(white)).T * still)
        left -= left @ basis @ basis.T
        left /= _lengths(left)  # so that no curve is favoured for being small
        prior = gibbs.Prior.flat(np.array(log_prior))
        found = gibbs.sample(left @ left.T, len(y) - len(basis.T), prior, KEPT, random)
        proposals = list(map(ShapeProposal.around, points, found.shares, found.ranks))
        drawn = np.empty((len(found.picks), len(columns)))
        for own, tried, picks, proposal in zip(owns, points, found.picks.T, proposals, strict=True):
            drawn[:, own], centre[own] = tried[picks], proposal.mean
        if done >= MIN_ROUNDS and found.settled:
            break
        noise = replace(noise, ar1=noise.learnt((y - coef @ terms)[None, None]).ar1)
    best = tuple(float(f"{value:.3g}") for value in _values(tuning, centre))
    return replace(tuning, chosen=best, draws=_values(tuning, drawn), ar1=noise.ar1)


def _values(tuning: Tuning, points: Floats) -> Floats:
    """The parameters that points of a standard normal prior stand for."""
    names = np.array([hyperparameter.name for hyperparameter in tuning.hyperparameters])
    strength = beyond(ndtr(points), np.where(names == "opening", NO_OPENING, PLAIN))
    half = tuning.usual * (1 / (0.001 + 0.95 * strength) - 1)  # from 1,000 to 0.05 times the usual
    others = np.where(
        names == "decay", (MAX_DECAY * strength).round(4), 2 * strength * tuning.usual
    )
    return np.where(names == "half", half, others)


def _target(model: Model, tuning: Tuning, batch: Batch) -> tuple[Floats, Noise]:
    """The rows' target on the fitted scale, and how its errors hang together."""
    block = encode(model.design, batch)[0]
    root = np.ones((1, batch.size)) if block.weights is None else np.sqrt(block.weights)[None]
    return block.y, Noise(root, root, bool(tuning.clock), tuning.ar1)


def _terms(model: Model, tuning: Tuning, batch: Batch, values: Floats) -> Iterator[Floats]:
    """For each row of parameters, the intercept and the terms as (1 + terms, rows)."""
    size = max(DRAWN_CELLS // (batch.size * len(model.coef)), 1)
    for start in range(0, len(values), size):
        run = values[start : start + size]
        design = turned(model.design, tuning.hyperparameters, run)
        matrix = model_matrix(replace(model, design=design), repeated(batch, len(run)))
        matrix[:, 0] = design.intercept
        yield from matrix.reshape(len(run), batch.size, -1).mT


def _least_squares(terms: Floats, targets: Floats) -> Floats:
    """The coefficients for one target or several. Terms that repeat others share theirs."""
    lengths = _lengths(terms)
    return np.asarray(np.linalg.lstsq((terms / lengths).T, targets.T)[0].T / lengths[:, 0])


def _lengths(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths, lengths, 1)


def _open(design: Design) -> list[Factor]:
    tunable = (f for f in nested(design.terms) if f.function in TUNABLE)
    return list(dict.fromkeys(factor for factor in tunable if not factor.params))


def _with_values(design: Design, factors: list[Factor], values: list[float]) -> Design:
    """The design whose open `factors` take these values, in order."""
    left = iter(values)
    params = {f: tuple(next(left) for _ in range(1 + bool(f.memory))) for f in factors}

    def fill(factor: Factor) -> Factor:
        history = History.of(factor)
        if history and factor.params:  # before the first date, spend was as usual
            return replace(factor, params=(factor.params[0], float(history.spend.mean())))
        return replace(factor, params=params.get(factor, factor.params))

    return rewritten(design, fill)


def _twins(design: Design, filled: Design, factors: list[Factor]) -> list[Factor]:
    """What these factors of the design became in the filled one."""
    twins = dict(zip(nested(design.terms), nested(filled.terms), strict=True))
    return [twins[factor] for factor in factors]


def _usual(factor: Factor, batch: Batch) -> float:
    """The mean size of what the factor takes."""
    argument = factor.inner or Factor("", factor.columns[:1])
    return float(np.abs(np.ma.masked_invalid(argument.evaluate(batch.numbers))).mean() or 1)


def _sample(rows: Dataset, clock: str | None) -> tuple[Batch, int]:
    """The latest usable rows, in order, or else a random draw; and how many there are in all."""
    if not clock:
        drawn = rows.sample(MAX_ROWS)
        return (drawn.batch, drawn.total) if drawn else (Batch(0, 0), 0)
    kept, total = list[Batch](), 0
    for batch, indices in rows.usable():
        if (undated := np.isnan(batch.numbers[clock])).any():
            raise FitlineError(
                _(
                    "Carry-over needs a date in every row, and {column!r} has none in data row "
                    "{row}. Fill it in, or leave such rows out with {drop}."
                ),
                column=clock,
                row=indices[undated.argmax()] + 1,
                drop=Option("missing", "drop"),
            )
        both, total = Batch.joined([*kept, batch]), total + batch.size
        kept = [both.take(np.argsort(both.numbers[clock])[-MAX_ROWS:])]
    return kept[0] if kept else Batch(0, 0), total


def _check(problem: Problem, factors: int, terms: int, spare_rows: int) -> None:
    if problem.settings.errors != "classical":
        cause = _("Robust standard errors cannot allow for parameters that are tuned.")
    elif factors > MAX_OPEN or terms > MAX_TERMS:
        cause = _("Tuning takes at most {factors} open parameters and {terms} terms.").format(
            factors=MAX_OPEN, terms=MAX_TERMS
        )
    elif spare_rows < terms + SPARE_ROWS:
        cause = _("There are too few rows to tune so many parameters by validation.")
    else:
        return
    raise FitlineError(
        _(
            "{problem} Give the parameters in the formula, as in carryover(tv, 0.5) or "
            "saturate(tv, 200)."
        ).format(problem=cause)
    )
