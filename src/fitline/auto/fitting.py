"""From a problem to a model: search on a sample, add the rest, and calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.auto.all_rows import RowResiduals, with_all_rows
from fitline.auto.calibration import Calibration
from fitline.auto.describing import details_of
from fitline.auto.directions import checked_directions, named_directions
from fitline.auto.priors import Priors
from fitline.auto.roles import ColumnRoles
from fitline.auto.sample import draw
from fitline.auto.search import Search
from fitline.auto.terms import levels_term
from fitline.auto.trend import with_bounded_carry
from fitline.data.dataset import Dataset
from fitline.data.threads import one_blas_thread
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Factor, Term, plain_terms
from fitline.errors import FitlineError
from fitline.io.account import Account
from fitline.io.schema.roles import NAMED
from fitline.messages import _
from fitline.methods.declared import DirectionOptions
from fitline.methods.method import Method
from fitline.methods.problem import Problem, account_of
from fitline.model.model import Model
from fitline.spelling import Option
from fitline.stats.imputing import with_imputer

MIN_ROWS = 5  # fewer leave nothing to hold out
MAX_FEATURES = 500  # each gets several columns, and the time grows with their cube


@dataclass(frozen=True, kw_only=True)
class Auto(DirectionOptions, Method):
    """Builds curves, interactions, a map and a trend, and shrinks each as the data suggests.

    It searches on a sample, finishes on all rows, holds effects to their
    directions, and calibrates the intervals.
    """

    def fit(self, problem: Problem) -> Model:
        return self.search(problem, Priors())[0]

    # Many small products run slower on BLAS's threads than on ours, and vary with their number.
    @one_blas_thread()
    def search(self, problem: Problem, priors: Priors) -> tuple[Model, RowResiduals]:
        """Return the model under these priors, and how far each row lies from it."""
        rows = searchable(problem.rows).with_gaps()
        search = self._search(problem, rows, priors)
        sample, roles, target = search.sample, search.roles, rows.design.target.name
        if sample.complete:
            trial = search.best(float(sample.batch.numbers[target].min()))
            held_out = RowResiduals.of(trial, sample)
        else:
            lines = [name for name, number in roles.amounts.items() if not number.labels()]
            names = (column.name for column in search.base.columns if column.name not in lines)
            whole = _survey(rows, replace(search.base, terms=tuple(map(levels_term, names))))[1]
            trial = search.best(whole.extents[target].low)
            trial, held_out = with_all_rows(trial, rows, sample, whole, priors)
        trial, signs = search.monotone(trial)
        calibration = Calibration.of(trial, search.optimism(trial))

        design = trial.encoding.design
        design = with_bounded_carry(
            design, trial.posterior.coef, roles.volatility(design.transform).max_carry
        )
        used = tuple(column for column in design.columns if column.name in design.terms_with)
        design = replace(design, columns=used)
        account, column_stats = _survey(rows, design)
        schema = rows.schema.with_roles(
            dict.fromkeys(roles.identifiers, "identifier"), "identifier"
        )
        model = problem.model(
            intercept=trial.posterior.intercept + calibration.shift,
            layout_coef=trial.posterior.coef,
            design=design,
            column_map=trial.encoding.column_map.without_elimination(),
            column_stats=column_stats,
            account=account,
            table_schema=schema,
            goodness=calibration.goodness(account.rows_used),
            noise=calibration.spread(column_stats, roles),
            details=details_of(calibration, search, column_stats, signs, held_out),
        )
        return model, held_out

    def _search(self, problem: Problem, rows: Dataset, priors: Priors) -> Search:
        settings, design = problem.settings, rows.design
        sample = draw(rows, settings.seed)
        if not sample or any(np.isinf(values).any() for values in sample.batch.numbers.values()):
            _survey(rows, design)  # raises, and names the rows and the cause
        assert sample
        if sample.batch.size < MIN_ROWS:
            raise FitlineError(
                _(
                    "Automatic fitting needs at least {fewest} usable rows, and there are "
                    "{count}. Add rows, or fit without {auto}."
                ),
                fewest=MIN_ROWS,
                count=sample.batch.size,
                auto=Option("auto", True),
            )
        signs = named_directions(design, self.positive, self.negative, self.free)
        declared = {*(settings.types or ()), *(name for name in signs if signs[name])}
        named = [field.name for field in problem.rows.schema.fields if field.reason == NAMED]
        roles = ColumnRoles.of(design, sample.batch, declared, named, priors)
        signs = checked_directions(signs, roles, self.positive is True, self.free is True)
        columns = tuple(c for c in design.columns if c.name not in roles.identifiers)
        terms = tuple(_imputed_term(column.name, roles, sample.complete) for column in columns)
        # Shrinking takes the place of pooling rare levels, which `explicit` turns off.
        base = replace(design, columns=columns, terms=terms, explicit=True)
        learnt = with_imputer(replace(rows, design=base), blend=False, location=roles.coordinates)
        base = replace(base, imputer=learnt.design.imputer, fills=())
        return Search(base, sample, roles, signs, priors.trusts(sample.indices), settings.seed)


def _imputed_term(name: str, roles: ColumnRoles, all_seen: bool) -> Term:
    """How the imputer takes a column: as levels, a number, or the log of a skewed one."""
    if name not in roles.amounts and name != roles.blocks:
        return levels_term(name)
    number = roles.amounts.get(name)
    logged = number and all_seen and number.known[0] > 0 and number.straightened().function
    return Term((Factor("log" if logged else "", (name,)),))


def searchable(rows: Dataset) -> Dataset:
    """The rows on this machine, or a refusal if the search cannot take them."""
    rows = rows.local(_("Automatic fitting"))
    if rows.is_sparse or len(rows.design.columns) > MAX_FEATURES:
        raise FitlineError(
            _(
                "Automatic fitting takes a table or a dense array of at most {most} features. "
                "Name fewer, or use the ridge or lasso method."
            ).format(most=MAX_FEATURES)
        )
    return rows


def _survey(rows: Dataset, design: Design) -> tuple[Account, ColumnStats]:
    """One pass that counts the rows and the design's levels, without its costly curves and maps."""
    levels = (term for term in design.terms if not term.numeric)
    terms = tuple(dict.fromkeys([*plain_terms(design.columns), *levels]))
    survey = replace(rows, design=replace(design, terms=terms, imputer=None)).run(len, True)[1]
    account = account_of(survey, rows)
    assert survey and survey.column_stats
    return account, survey.column_stats
