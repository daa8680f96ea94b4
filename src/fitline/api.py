"""`fit` and `update`: from a caller's arguments, through a method, to a model."""

import glob
import os
import re
import warnings
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, getdoc, signature
from typing import Any, ParamSpec, TypeVar

import fitline.methods.ols  # noqa: F401 (the usual method loads with `fit`, not in its first call)
from fitline.applications import application_for
from fitline.data.dataset import Progress
from fitline.errors import FitlineError, FitlineWarning
from fitline.io.guessing import checks_guesses
from fitline.messages import _
from fitline.methods.constants import with_varied_constants
from fitline.methods.inputs import Job, solved
from fitline.methods.options import keywords, method_of, reading_from
from fitline.methods.updating import finished, merged
from fitline.methods.validation import validated
from fitline.model.guesses import guesses_of
from fitline.model.model import Model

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
    cluster: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Model:
    """Fit a linear model.

        fit("sales.csv", "price")      # a path, glob, or pandas, Polars, Arrow or Dask table
        fit(X, y)                      # lists, NumPy, SciPy sparse, or tensors
        fit("log(price) ~ area + C(zip)", table)

    `None` leaves a choice to fitline. An option that the fit would ignore is refused. `target`,
    `weights` and `cluster_by` each take a column's name or an array.

    cluster: "local", a Dask scheduler's address or a client.
    device: a GPU, such as "cuda".
    progress: a function that is told what share of a file each pass has read.
    """
    given = {name: value for name, value in options.items() if value is not None}
    job = Job(data, target, given, cluster, progress)
    if application := application_for(given):
        return application.fit(job)
    with job.opened() as problem:
        return validated(solved(problem), problem.rows)


def _describe_options(function: Any) -> None:
    """List the declared options in the function's help and signature, for notebooks to offer."""
    whole, lines = signature(function), []
    *parameters, _options = whole.parameters.values()
    for name, (declaration, _default) in keywords().items():
        if name not in whole.parameters:
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None))
            lines.append(f"{name}: {declaration.help()}")
    function.__signature__ = whole.replace(parameters=[*parameters, _options])
    function.__doc__ = "\n".join([getdoc(function) or "", *lines])


_describe_options(fit)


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


def _is_formula(text: Any) -> bool:
    return isinstance(text, str) and FORMULA.search(text) is not None


def _is_file(text: str) -> bool:
    """A path may hold a tilde too, as Windows' short names do."""
    return bool(glob.glob(os.path.expanduser(text))) or os.path.exists(text)  # noqa: PTH110, PTH111, PTH207
