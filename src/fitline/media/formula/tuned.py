"""Picks the carry-over and diminishing returns that a formula leaves open, by validation."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.data.dataset import Dataset
from fitline.design.design import Design, Factor, nested, rewritten
from fitline.errors import FitlineError
from fitline.io.batch import DAYS_IN_YEAR, Batch
from fitline.media.formula import smc
from fitline.media.formula.trials import Trials
from fitline.media.history import History
from fitline.media.hyperparameters import TUNABLE, Hyperparameter
from fitline.media.periods import carriers
from fitline.media.tuning import Tuning
from fitline.messages import _
from fitline.methods.inputs import solved
from fitline.methods.problem import Problem
from fitline.methods.validation import validated
from fitline.model.model import Model
from fitline.spelling import Option

MAX_ROWS = 2_000
MAX_OPEN = 30
MAX_TERMS = 300
MAX_DECAY = 0.95
PLAIN_SHARE = 1 / 3  # of a parameter's range, all standing for none: no carry-over, stock or bend
PLAINNESS = 2.0  # what the strongest carry-over or bend costs, in units of log likelihood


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
    factors, tuning = _open(design), _calendar(design)
    rows = replace(problem.rows, design=_with_values(design, factors, None))
    batch, total = _sample(rows, tuning.clock)
    if not factors:
        return replace(problem, rows=rows), tuning
    first = replace(problem, rows=rows).summarise()
    hyperparameters = _hyperparameters(design, rows.design, factors)
    _check(problem, len(factors), len(first.column_map.terms), batch.size - len(hyperparameters))
    parts = first.problem.rows.design, first.column_map, hyperparameters, batch
    trials, random = Trials(*parts), np.random.default_rng(problem.settings.seed)
    usual = _usual(trials)
    chosen, draws = _search(trials, usual, random)
    if ar1 := tuning.clock and trials.ar1_at(np.array(chosen)):
        chosen, draws = _search(Trials(*parts, ar1), usual, random)
    fixed = _with_values(design, factors, chosen)
    tuning = replace(
        tuning,
        hyperparameters=_hyperparameters(design, fixed, factors),
        chosen=tuple(chosen),
        rows=batch.size,
        sampled=total > batch.size,
        draws=draws,
        usual=tuple(usual.tolist()),
        ar1=ar1 or 0.0,
    )
    return replace(problem, rows=replace(rows, design=fixed)), tuning


def with_tuning(model: Model, problem: Problem, tuning: Tuning) -> Model:
    """The model with coefficients for each draw, and a spread that counts the tuned parameters."""
    spread = model.noise
    if tuning.draws is None:
        return replace(model, application=tuning)
    batch, _total = _sample(problem.rows, tuning.clock)
    trials = Trials(model.design, model.column_map, tuning.hyperparameters, batch, tuning.ar1)
    known = np.append(model.intercept, model.coef)
    random = np.random.default_rng([problem.settings.seed, 1])
    coef = trials.coefficients(tuning.draws, known, random)
    if model.ols and spread.df and spread.sigma:
        df = spread.df - len(tuning.hyperparameters)
        spread = replace(spread, df=df, sigma=spread.sigma * (spread.df / df) ** 0.5)
    return replace(model, application=replace(tuning, coef=coef), noise=spread)


def _open(design: Design) -> list[Factor]:
    tunable = (f for f in nested(design.terms) if f.function in TUNABLE)
    return list(dict.fromkeys(factor for factor in tunable if not factor.params))


def _with_values(design: Design, factors: list[Factor], values: list[float] | None) -> Design:
    """Without `values`, open factors get stand-ins that no formula is likely to hold."""
    left = iter(values or [0.5000001] * 2 * len(factors))
    params = {f: tuple(next(left) for _ in range(1 + bool(f.memory))) for f in factors}

    def fill(factor: Factor) -> Factor:
        if (
            history := History.of(factor)
        ) and factor.params:  # before the first date, spend was as usual
            return replace(factor, params=(factor.params[0], float(history.spend.mean())))
        return replace(factor, params=params.get(factor, factor.params))

    return rewritten(design, fill)


def _hyperparameters(
    design: Design, filled: Design, factors: list[Factor]
) -> tuple[Hyperparameter, ...]:
    twins = dict(zip(nested(design.terms), nested(filled.terms), strict=True))
    return tuple(
        Hyperparameter(twin.names()[0], twin.function, twin.columns[0], index)
        for twin in map(twins.__getitem__, factors)
        for index in range(len(twin.params))
    )


def _usual(trials: Trials) -> Floats:
    """For each parameter, the mean size of its factor's argument."""
    factors = {f.names()[0]: f for f in nested(trials.design.terms) if f.function in TUNABLE}
    sizes = []
    for hyperparameter in trials.hyperparameters:
        argument = factors[hyperparameter.factor].inner or Factor("", (hyperparameter.column,))
        known = np.ma.masked_invalid(argument.evaluate(trials.batch.numbers))
        sizes.append(float(np.abs(known).mean() or 1))
    return np.array(sizes)


def _search(
    trials: Trials, usual: Floats, random: np.random.Generator
) -> tuple[list[float], Floats]:
    """The values with the least validation error, and draws from all that fit nearly as well."""
    hyperparameters = trials.hyperparameters
    bends = np.array([hyperparameter.function == "saturate" for hyperparameter in hyperparameters])
    openings = np.array([hyperparameter.index == 1 for hyperparameter in hyperparameters])

    def strength(points: Floats) -> Floats:
        """Were "none" just an end of the range, no interval would reach a truth that lay there."""
        return np.clip((points - PLAIN_SHARE) / (1 - PLAIN_SHARE), 0, 1)

    def values(points: Floats) -> Floats:
        half = usual * (1 / (0.001 + 0.95 * strength(points)) - 1)
        decay = MAX_DECAY * strength(points)
        return np.where(bends, half, np.where(openings, 2 * usual * strength(points), decay))

    def score(points: Floats) -> Floats:
        # Where the data cannot tell, as for a channel without effect, the plainer shape wins.
        fancy = np.sum(strength(points[:, ~openings]) ** 2, axis=1)
        scores: Floats = trials.df / 2 * np.log(trials.errors(values(points))) + PLAINNESS * fancy
        return scores

    points, scores = smc.sample(score, len(hyperparameters), random)
    best = values(smc.lowest(score, points, scores, random))
    best = np.where(bends | openings, best, best.round(3))
    return [float(f"{value:.3g}") for value in best], values(points)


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
                    "{row:,}. Fill it in, or leave such rows out with {drop}."
                ),
                column=clock,
                row=indices[undated.argmax()] + 1,
                drop=Option("missing", "drop"),
            )
        both, total = Batch.joined([*kept, batch]), total + batch.size
        kept = [both.take(np.argsort(both.numbers[clock])[-MAX_ROWS:])]
    return kept[0] if kept else Batch(0, 0), total


def _calendar(design: Design) -> Tuning:
    for factor in carriers(design):
        if history := History.of(factor):
            clock = next(column for column in design.columns if column.name == factor.columns[1])
            dated = clock.kind == "date"
            return Tuning(
                clock=clock.name,
                period=round(history.period * DAYS_IN_YEAR, 6) if dated else history.period,
                dated=dated,
                absent=history.absent,
            )
    return Tuning()


def _check(problem: Problem, factors: int, terms: int, spare_rows: int) -> None:
    if problem.settings.errors != "classical":
        cause = _("Robust standard errors cannot allow for parameters that are tuned.")
    elif factors > MAX_OPEN or terms > MAX_TERMS:
        cause = _("Tuning takes at most {factors} open parameters and {terms} terms.").format(
            factors=MAX_OPEN, terms=MAX_TERMS
        )
    elif spare_rows < terms + 5:
        cause = _("There are too few rows to tune so many parameters by validation.")
    else:
        return
    raise FitlineError(
        _(
            "{problem} Give the parameters in the formula, as in carryover(tv, 0.5) or "
            "saturate(tv, 200)."
        ).format(problem=cause)
    )
