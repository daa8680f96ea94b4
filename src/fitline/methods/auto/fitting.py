"""From a problem to a model: screen the rows, search on a sample, add the rest, and calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.data.dataset import Dataset, TableDataset
from fitline.data.threads import one_blas_thread
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Factor, Term, plain_terms
from fitline.design.prices import is_sale_price
from fitline.errors import FitlineError
from fitline.io.account import Account
from fitline.io.batch import Column
from fitline.io.schema.roles import NAMED
from fitline.messages import _
from fitline.methods.auto.all_rows import RowResiduals, with_all_rows
from fitline.methods.auto.calibration import Calibration
from fitline.methods.auto.directions import checked_directions, named_directions
from fitline.methods.auto.record import details_of
from fitline.methods.auto.resales import earlier_sales
from fitline.methods.auto.roles import Roles
from fitline.methods.auto.sample import draw
from fitline.methods.auto.search import Search
from fitline.methods.auto.terms import levels_term
from fitline.methods.auto.trend import with_bounded_carry
from fitline.methods.auto.zeros import with_zeros_missing
from fitline.methods.method import Method
from fitline.methods.problem import Problem, account_of
from fitline.model.model import Model
from fitline.screening.results import Screening
from fitline.screening.rule import screen
from fitline.spelling import Option
from fitline.stats.imputing import with_imputer

MIN_ROWS = 5
MAX_FEATURES = 500
MAX_PARCEL_COLUMNS = 4
LITTLE_WEIGHT = 0.2  # of a row about four usual errors from the fit


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Builds curves, interactions, a map and a market index, and shrinks each as the data suggests.

    It screens the rows, searches on a sample, finishes on all rows, holds effects to their
    directions, and calibrates the intervals.
    """

    screen: bool | None = None
    keep_rows: tuple[int, ...] = ()
    drop_rows: tuple[int, ...] = ()
    positive: bool | tuple[str, ...] = False
    negative: tuple[str, ...] = ()
    free: bool | tuple[str, ...] = False
    parcel: str | bool | None = None

    def fit(self, problem: Problem) -> Model:
        # Many small products run slower on BLAS's threads than on ours, and vary with their number.
        with one_blas_thread():
            rows = problem.rows.local(_("Automatic fitting"))
            _check_shape(rows)
            rows = with_zeros_missing(rows, problem.settings)
            screening = screen(rows.design, rows.batches, problem.settings)
            return self._fit(problem, rows.with_gaps().without(screening.indices), screening)

    def _fit(self, problem: Problem, rows: Dataset, screening: Screening) -> Model:
        search = self._search(problem, rows, screening)
        sample, roles, target = search.sample, search.roles, rows.design.target.name
        parcels = self._parcel_columns(problem, roles)
        if sample.complete:
            trial = search.best(float(sample.batch.numbers[target].min()))
            held_out = RowResiduals.of(trial, sample)
        else:
            lines = [name for name, number in roles.amounts.items() if not number.labels()]
            names = (column.name for column in search.base.columns if column.name not in lines)
            whole = _survey(rows, replace(search.base, terms=tuple(map(levels_term, names))))[1]
            trial = search.best(whole.extents[target].low)
            trial, held_out = with_all_rows(trial, rows, sample, whole, screening)
        trial, signs = search.monotone(trial)
        calibration = Calibration.of(trial, search.optimism(trial))

        design = trial.encoding.design
        design = with_bounded_carry(
            design, trial.posterior.coef, roles.price_unit(design.transform)
        )
        used = {name for term in design.terms for name in term.columns}
        design = replace(design, columns=tuple(c for c in design.columns if c.name in used))
        account, column_stats = _survey(rows, design)
        far = held_out.robust_weights < LITTLE_WEIGHT
        earlier = earlier_sales(rows, parcels, roles.date, held_out) if roles.date else None
        details = replace(
            details_of(calibration, search, column_stats),
            directions=signs,
            outliers=int(far.sum()),
            screening=screening.summary(held_out.indices[far], held_out.robust_weights[far]),
            earlier=earlier,
            idle_parcel=self.parcel if isinstance(self.parcel, str) and not earlier else None,
        )
        schema = rows.schema.with_roles(
            dict.fromkeys(roles.identifiers, "identifier"), "identifier"
        )
        return problem.model(
            intercept=trial.posterior.intercept + calibration.shift,
            coef=trial.posterior.coef,
            design=design,
            column_map=trial.encoding.column_map.without_absorption(),
            column_stats=column_stats,
            account=account,
            table_schema=schema,
            goodness=calibration.goodness(account.rows_used),
            noise=calibration.spread(column_stats, roles),
            details=details,
        )

    def _search(self, problem: Problem, rows: Dataset, screening: Screening) -> Search:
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
        parcel = self.parcel if isinstance(self.parcel, str) else None
        prices = is_sale_price(design) or bool(self.screen)
        named = [field.name for field in problem.rows.schema.fields if field.reason == NAMED]
        roles = Roles.of(design, sample.batch, declared, named, parcel, prices)
        signs = checked_directions(signs, roles, self.positive is True, self.free is True)
        columns = tuple(c for c in design.columns if c.name not in roles.identifiers)
        terms = tuple(_imputed_term(column.name, roles, sample.complete) for column in columns)
        # Shrinking takes the place of pooling rare levels, which `explicit` turns off.
        base = replace(design, columns=columns, terms=terms, explicit=True)
        learnt = with_imputer(replace(rows, design=base), blend=False, location=roles.coordinates)
        base = replace(base, imputer=learnt.design.imputer, fills=())
        return Search(base, sample, roles, signs, screening.trusts(sample.indices), settings.seed)

    def _parcel_columns(self, problem: Problem, roles: Roles) -> list[Column]:
        """The columns that may number the parcels: the one named, or the identifiers."""
        rows = problem.rows
        if not (roles.date and isinstance(rows, TableDataset)):
            if self.parcel:
                raise FitlineError(
                    _("{parcel} needs a table with the date of each sale among its features."),
                    parcel=Option("parcel"),
                )
            return []
        if isinstance(self.parcel, str):
            return [rows.table.column(self.parcel)]
        names = list(roles.identifiers)
        left_out = rows.schema.left_out
        names += [c.name for why in ("identifier", "text") for c in left_out if c.reason == why]
        most = 0 if self.parcel is False else MAX_PARCEL_COLUMNS
        return [rows.table.column(name) for name in names[:most]]


def _imputed_term(name: str, roles: Roles, all_seen: bool) -> Term:
    """How the imputer takes a column: as levels, a number, or the log of a skewed one."""
    if name not in roles.amounts and name != roles.blocks:
        return levels_term(name)
    number = roles.amounts.get(name)
    logged = number and all_seen and number.known[0] > 0 and number.straightened().function
    return Term((Factor("log" if logged else "", (name,)),))


def _check_shape(rows: Dataset) -> None:
    if rows.is_sparse or len(rows.design.columns) > MAX_FEATURES:
        raise FitlineError(
            _(
                "Automatic fitting takes a table or a dense array of at most {most} features. "
                "Name fewer, or use the ridge or lasso method."
            ).format(most=MAX_FEATURES)
        )


def _survey(rows: Dataset, design: Design) -> tuple[Account, ColumnStats]:
    """One pass that counts the rows and the design's levels, without its costly curves and maps."""
    levels = (term for term in design.terms if not term.numeric)
    terms = tuple(dict.fromkeys([*plain_terms(design.columns), *levels]))
    survey = replace(rows, design=replace(design, terms=terms, imputer=None)).run(len, True)[1]
    account = account_of(survey, rows)
    assert survey and survey.column_stats
    return account, survey.column_stats
