"""`fit` and `update`: from a caller's arguments, through a method, to a model."""

import glob
import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

import fitline.methods.ols  # noqa: F401 (the usual method loads with `fit`, not in its first call)
from fitline.data.connecting import connected
from fitline.data.dataset import Progress
from fitline.data.splits import require_one_date
from fitline.errors import FitlineError, FitlineWarning
from fitline.io.guessing import checks_guesses
from fitline.media.formula.tuned import tuned, with_tuning
from fitline.messages import _
from fitline.methods.constants import with_varied_constants
from fitline.methods.inputs import open_problem
from fitline.methods.options import method_of, reading_from
from fitline.methods.problem import Problem
from fitline.methods.updating import finished, merged
from fitline.methods.validation import validated
from fitline.model.guesses import guesses_of
from fitline.model.model import Model
from fitline.settings import Errors, Scale
from fitline.spelling import Option

# A tilde between two words. One between two digits is a range, in a name such as "age 20~30".
FORMULA = re.compile(r"\S\s*[~～]\s*[^\s\d]|\S\s*[~～]\s*[01]\s*($|[+|-])")
P = ParamSpec("P")
T = TypeVar("T")
_TERMS = ("formula", "features", "channels")  # other ways to name the terms


def takes_formula(function: Callable[P, T]) -> Callable[P, T]:
    """Lets a formula stand first or second, as in `fit("y ~ x", data=table)`."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> T:
        if len(arguments) == 1 and "data" in options and _is_formula(arguments[0]):
            arguments = (*arguments, options.pop("data"))
        if len(arguments) == 1 and "target" in options:
            arguments = (*arguments, options.pop("target"))
        is_alone = len(arguments) == 1 and not options
        if is_alone and _is_formula(arguments[0]) and not _is_file(arguments[0]):
            raise FitlineError(_("Give the data too, after the formula."))
        has_terms = any(options.get(name) is not None for name in _TERMS) or options.get("auto")
        if len(arguments) == 2 and not has_terms:
            first, second = arguments
            if _is_formula(second):
                arguments, options["formula"] = (first,), second
            elif second is not None and _is_formula(first) and not _is_file(first):
                arguments, options["formula"] = (second,), first
        return function(*arguments, **options)

    return call


def _raises_guesses(depth: int) -> Callable[[Callable[P, Model]], Callable[P, Model]]:
    """Raises each of a model's guesses as a warning, from the user's line, `depth` calls above."""

    def decorate(function: Callable[P, Model]) -> Callable[P, Model]:
        @wraps(function)
        def call(*arguments: P.args, **options: P.kwargs) -> Model:
            model = function(*arguments, **options)
            for guess in guesses_of(model):
                warnings.warn(guess.describe(), FitlineWarning, stacklevel=depth + 1)
            return model

        return call

    return decorate


@_raises_guesses(1)
@takes_formula
@checks_guesses
def fit(
    data: Any,
    target: Any = None,
    *,
    # The terms
    features: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    include: Sequence[str] | str | None = None,
    formula: str | None = None,
    intercept: bool | None = None,
    auto: bool | None = None,
    # A media model
    channels: Sequence[str] | str | None = None,
    spend: Any = None,
    time: str | None = None,
    region: str | None = None,
    holidays: str | None = None,
    exposure: Mapping[str, str] | None = None,
    roi: Mapping[str, tuple[float, float]] | None = None,
    lift: Mapping[str, Any] | None = None,
    # The rows
    weights: Any = None,
    missing: Literal["keep", "drop"] | None = None,
    where: str | None = None,
    test_size: float | None = None,
    test_latest: bool | None = None,
    seed: int | None = None,
    screen: bool | None = None,
    keep_rows: Iterable[int] | str | None = None,
    drop_rows: Iterable[int] | str | None = None,
    parcel: str | bool | None = None,
    # The method, and standard errors
    method: str | None = None,
    errors: Errors | None = None,
    cluster_by: Any = None,
    lags: int | None = None,
    quantile: float | None = None,
    criterion: Literal["bic", "aic", "cv"] | None = None,
    # Penalties and signs
    alpha: float | None = None,
    l1_ratio: float | None = None,
    scale: Scale | None = None,
    penalty_factor: Mapping[str, float] | None = None,
    positive: bool | Sequence[str] | str | None = None,
    negative: Sequence[str] | str | None = None,
    free: bool | Sequence[str] | str | None = None,
    folds: int | Literal["loo"] | None = None,
    one_se: bool | None = None,
    # Gradient descent
    learning_rate: float | None = None,
    iterations: int | None = None,
    init: Sequence[float] | None = None,
    momentum: float | None = None,
    batch_size: int | None = None,
    # Reading a file
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    header_row: int | None = None,
    types: Mapping[str, Literal["number", "category", "date", "text"]] | None = None,
    missing_codes: Mapping[str, Sequence[float]] | None = None,
    guess: bool | None = None,
    # What the saved file keeps
    exact_update: bool | None = None,
    # Where it runs
    cluster: Any = None,
    device: str | None = None,
    progress: Progress | None = None,
    **method_options: Any,
) -> Model:
    """Fit a linear model.

        fit("sales.csv", "price")      # a path, glob, or pandas, Polars, Arrow or Dask table
        fit(X, y)                      # lists, NumPy, SciPy sparse, or tensors
        fit("log(price) ~ area + C(zip)", table)

    `None` leaves a choice to fitline. An option that the method would ignore is refused.

    features, formula, intercept: the terms. By default, every column that suits.
    exclude, include: columns to take from, and to add to, those that suit.
    auto: build curves, interactions and a map, and choose among them.
    channels: columns of spend, which get diminishing returns and carry-over.
    spend: a table of spend in long form (date, channel, amount), in place of such columns.
    time, region: with channels, the columns of dates and of regions, if they are guessed wrongly.
        With `test_latest`, `time` says which of several dates tells the latest rows.
    holidays: a country's code, such as "US", whose holidays are allowed for.
    exposure: columns such as clicks, each with the channel that works through it.
    roi, lift: by channel, a plausible (least, most) for its return; or the (change in spend,
        change in target, standard error) of a lift test, for one period.
    weights, cluster_by: a column's name, or an array. `cluster_by` may list two.
    missing: "keep" or "drop" the rows that lack a feature. A formula drops them by default;
        otherwise each missing value is filled from the row's other columns.
    where: a condition that rows must meet, such as "area > 100 and kind != 'land'".
    test_size, test_latest, seed: hold out a share or a number of rows, at random or by date.
    screen, keep_rows, drop_rows: with `auto`, whether to leave out sales that are not market
        sales, and the data rows (from 1) to count in full, or to leave out, whatever the rule says.
    parcel: with `auto`, the column that ties a sale to an earlier one, or False to use none.
    method: "ols", "ridge", "lasso", "elasticnet", "gd", "huber" or "quantile"; or a search
        among the terms: "forward", "backward" or "subsets".
    quantile: the share of rows below a quantile fit. criterion: what a search goes by.
    errors, lags: the kind of standard error. "hac" is Newey–West, with `lags`; "hc3" beside
        `cluster_by` is the cluster jackknife.
    alpha, l1_ratio, scale, penalty_factor: the penalty. Without `alpha`, cross-validation over
        `folds` picks it; `one_se` takes the largest within a standard error of the best.
    positive, negative: the features whose effects are held to that sign.
    free: with `auto`, the features (or True for all) that are held to no direction.
    learning_rate, iterations, init, momentum, batch_size: the steps of gradient descent.
    encoding, separator, decimal, date_order, sheet, header, header_row: overrule how a file is
        read. types: overrule what columns hold, as in {"zone": "category"}.
    missing_codes: the numbers that mean missing, as in {"age": [-999]}.
    guess: if false, every row is data and every column a feature, as it stands.
    exact_update: let the saved file keep every level's name and sums, so that it updates exactly.
        They show the row of anyone who is alone in a level.
    cluster: "local", a Dask scheduler's address or a client. device: a GPU, such as "cuda".
    progress: a function that is told what share of a file each pass has read.
    """
    options = {name: value for name, value in locals().items() if value is not None}
    options |= options.pop("method_options")
    for name in ("data", "target", "channels", "cluster", "progress"):
        options.pop(name, None)
    if channels is not None or spend is not None:
        from fitline.media.fitting import fit_media

        return fit_media(
            data, target, options | {"channels": channels or (), "cluster": cluster}, progress
        )
    for name in options.keys() & {"region", "holidays", "exposure", "roi", "lift"}:
        text = _("{option} is for a media model. Name the columns of spend with {channels}.")
        raise FitlineError(text, option=Option(name), channels=Option("channels"))
    with connected(cluster) as client:
        problem = open_problem(data, target, options, progress, client)
        require_one_date(problem.rows.design, problem.settings)
        problem, tuning = tuned(problem)
        model = with_tuning(solve(problem), problem, tuning) if tuning else solve(problem)
        return model if problem.rows.keep is None else validated(model, problem.rows)


@_raises_guesses(2)
def update(model: Model, data: Any, y: Any, weights: Any, options: dict[str, Any]) -> Model:
    """See `Model.update`."""
    reading, method = reading_from(options, model.settings), method_of(model.settings)
    if not method.can_refit:
        raise FitlineError(
            _("This model's method needs the old rows too. Fit again on all the rows.")
        )
    model, data = with_varied_constants(model, data, reading)
    return finished(method.refit(merged(model, data, y, weights, reading), model), model)


def solve(problem: Problem) -> Model:
    """The model that the problem's own method gives."""
    return method_of(problem.settings).fit(problem)


def _is_formula(text: Any) -> bool:
    return isinstance(text, str) and FORMULA.search(text) is not None


def _is_file(text: str) -> bool:
    """A path may hold a tilde too, as Windows' short names do."""
    return bool(glob.glob(os.path.expanduser(text))) or os.path.exists(text)  # noqa: PTH110, PTH111, PTH207
