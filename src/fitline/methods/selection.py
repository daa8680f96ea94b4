"""Least squares on the terms that a search picks: forwards, backwards, or among all subsets."""

import math
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.data.threads import one_blas_thread
from fitline.design.design import Term, missing_group
from fitline.errors import FitlineError, listing
from fitline.inference.residuals import ResidualDistribution
from fitline.messages import _
from fitline.methods.declared import SearchOptions
from fitline.methods.folding import Folded, fold_problem
from fitline.methods.method import Method
from fitline.methods.ols import fit_ols
from fitline.methods.problem import FirstPass, Problem, check_width
from fitline.model.details import Details
from fitline.model.model import Model
from fitline.options import number
from fitline.solvers import subsets
from fitline.solvers.datafit import Datafit
from fitline.solvers.validation import ValidationCurve
from fitline.spelling import Option
from fitline.stats.arithmetic import or_one

SEARCHES = {"forward": subsets.forward, "backward": subsets.backward, "subsets": subsets.best}
MAX_SUBSET_TERMS = 32  # each further term about doubles the search
MAX_SUBSET_COLUMNS = 200  # every node of the search holds a matrix this wide
MAX_STEPWISE_COLUMNS = 1_000  # each step sweeps a matrix this wide
EXACT = 1e-12  # a smaller share of the target's variance is rounding, and no better than this


@dataclass(frozen=True)
class Step:
    """One subset that the search found."""

    terms: tuple[str, ...]
    df: int  # coefficients, without the intercept
    r2: float
    aic: float
    bic: float
    cv: float | None  # RMSE on held-out rows, with the search repeated in each fold


@dataclass(frozen=True)
class SelectionDetails(Details):
    tag = "selection"

    search: str
    criterion: str
    chosen: tuple[str, ...]
    dropped: tuple[str, ...]
    path: tuple[Step, ...]  # the smallest first

    def describe(self) -> list[str]:
        text = {
            "forward": _("Terms were added one by one, and {count} kept by {criterion}."),
            "backward": _("Terms were dropped one by one, and {count} kept by {criterion}."),
            "subsets": _(
                "All subsets of the terms were compared, and {count} kept by {criterion}."
            ),
        }[self.search]
        criterion = _("cross-validation") if self.criterion == "cv" else self.criterion.upper()
        lines = [text.format(count=len(self.chosen), criterion=criterion)]
        if self.dropped:
            lines.append(_("Left out: {terms}.").format(terms=listing(self.dropped, 20)))
        return [
            *lines,
            _("Standard errors and p-values would overstate terms that were picked for their fit."),
        ]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Selection(SearchOptions, Method):
    """Searches by `method`, and keeps the subset with the least `criterion`."""

    method: str

    def __post_init__(self) -> None:
        if self.folds is not None:
            number("folds", self.folds, Integral)

    def fit(self, problem: Problem) -> Model:
        folded = fold_problem(problem, all_levels=False)
        first, design = folded.first, problem.rows.design
        columns, parents = _term_columns(first), _parents(design.terms)
        self._check_size(len(columns), folded.whole.width)
        path = self._search(folded.whole, columns, parents)
        errors = self._validated(folded, columns, parents, path) if folded.folds else None
        steps = _steps(first, path, errors)
        if self.criterion == "cv" and not errors:
            raise FitlineError(
                _("There are too few rows to hold any out, so nothing can be compared.")
            )
        best = min(range(len(path)), key=lambda index: getattr(steps[index], self.criterion))
        terms = tuple(design.terms[index] for index in path[best].terms)
        # With y beside it, X keeps its shape. A table needs only the columns that were chosen.
        used = {name for term in terms for name in term.columns}
        by_name = problem.rows.slots.y is None
        kept = tuple(column for column in design.columns if column.name in used or not by_name)
        rows = replace(problem.rows, design=replace(design, terms=terms, columns=kept, fills=()))
        model = fit_ols(replace(problem, rows=rows).summarise())
        left_out = sorted({*range(len(design.terms))} - {*path[best].terms})
        dropped = tuple(design.terms[index].label for index in left_out)
        details = SelectionDetails(
            self.method, self.criterion, steps[best].terms, dropped, tuple(steps)
        )
        noise = _widened(model, steps[best].cv)
        return replace(model, unpenalised=None, stats=None, noise=noise, details=details)

    def _check_size(self, terms: int, columns: int) -> None:
        check_width(columns)
        if self.method == "subsets" and (terms > MAX_SUBSET_TERMS or columns > MAX_SUBSET_COLUMNS):
            raise subsets.too_many()
        if columns > MAX_STEPWISE_COLUMNS:
            raise FitlineError(
                _("A stepwise search takes at most {most:,} coefficients. Use {cure}."),
                most=MAX_STEPWISE_COLUMNS,
                cure=Option("method", "lasso"),
            )

    def _search(
        self, datafit: Datafit, columns: list[Integers], parents: list[frozenset[int]]
    ) -> list[subsets.Subset]:
        every, sizes = np.arange(datafit.width), _deviations(datafit)
        mixed = datafit.neg_gradient(np.zeros(datafit.width))
        gram = np.block(
            [[datafit.block(every, every), mixed[:, None]], [mixed, datafit.variance[-1]]]
        )
        # Near one coefficient a row, the fit is nearly exact and every criterion would choose it.
        most = max(datafit.count - datafit.intercept - max(2, datafit.count // 4), 0)
        terms = subsets.Terms(gram / np.outer(sizes, sizes), columns, parents, most)
        with one_blas_thread():  # each sweep is too short to share
            return SEARCHES[self.method](terms)

    def _validated(
        self,
        folded: Folded,
        columns: list[Integers],
        parents: list[frozenset[int]],
        path: list[subsets.Subset],
    ) -> list[float]:
        """For each size on the path, the error of each fold's own best subset of no larger size."""
        errors = []
        for train, test in folded.folds.values():
            own = self._search(train, columns, parents)
            df, rss = np.array([(subset.df, subset.rss) for subset in own]).T
            picks = [own[np.where(df <= at.df, rss, np.inf).argmin()] for at in path]
            sizes = _deviations(train)
            coef = np.array([subset.coef for subset in picks]) * sizes[-1] / sizes[:-1]
            errors.append(test.errors(train.intercepts(coef), coef))
        curve = ValidationCurve.of_folds(
            np.empty(0), np.column_stack(errors), list(folded.folds.values())
        )
        return list(np.sqrt(curve.error).tolist())


def _deviations(datafit: Datafit) -> Floats:
    """The standard deviation of each term and then the target; 1 for a constant."""
    return np.sqrt(or_one(datafit.variance))


def _term_columns(first: FirstPass) -> list[Integers]:
    """Each term's columns. An indicator of missing values goes with the first that it serves."""
    design = first.design
    places, groups = first.column_map.places(design), dict(first.column_map.groups)
    columns = []
    for term in design.terms:
        gaps = (groups.pop(missing_group([name]), None) for name in term.columns)
        columns.append(np.array([*places[term], *(gap.start for gap in gaps if gap)], int))
    return columns


def _parents(terms: tuple[Term, ...]) -> list[frozenset[int]]:
    """For each product, the terms that it contains, without which it may not enter."""
    factors = [frozenset(term.factors) for term in terms]
    return [frozenset(i for i, part in enumerate(factors) if part < whole) for whole in factors]


def _steps(first: FirstPass, path: list[subsets.Subset], errors: list[float] | None) -> list[Step]:
    whole = first.model(0, np.empty(0), 0, ResidualDistribution(None)).goodness
    labels, steps = [term.label for term in first.design.terms], []
    for index, subset in enumerate(path):
        error = errors[index] if errors else None
        rss = max(subset.rss, EXACT) * (whole.tss or 1)
        fit = replace(whole, rss=rss, rank=subset.df + whole.intercept)
        names = tuple(labels[index] for index in subset.terms)
        r2 = 1 - float(subset.rss) if subset.df else 0.0
        steps.append(Step(names, subset.df, r2, fit.aic or 0.0, fit.bic or 0.0, error))
    return steps


def _widened(model: Model, held_out: float | None) -> ResidualDistribution:
    """The noise, as large as held-out errors show: chosen terms fit their own rows too well."""
    goodness, noise = model.goodness, model.noise
    if held_out is None or noise.sigma is None:
        return noise
    # A held-out error holds the doubt of the coefficients, which intervals add again.
    sigma = held_out / math.sqrt(1 + (goodness.rank or 0) / goodness.count)
    return replace(noise, sigma=max(noise.sigma, sigma))
