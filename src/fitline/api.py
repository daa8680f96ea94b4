"""`fit`: the one place that strings reading, summarising and solving together."""

from collections.abc import Sequence
from typing import Any

from fitline.data.connecting import connected
from fitline.data.dataset import Progress
from fitline.methods.inputs import open_problem
from fitline.methods.ols import fit_ols
from fitline.methods.options import settings_from
from fitline.methods.problem import Problem
from fitline.methods.tuned import with_tuning
from fitline.methods.updating import finished, merged
from fitline.methods.validation import validated
from fitline.model.model import Model


def fit(
    data: Any,
    target: Any = None,
    *,
    channels: Sequence[str] | str | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Model:
    """Fit a linear model.

        fit("sales.csv", "price")      # a path, glob, or pandas, Polars, Arrow or Dask table
        fit(X, y)                      # lists, NumPy, SciPy sparse, or tensors
        fit(table, formula="log(price) ~ area + C(zip)")

    The options are those of `fitline fit`, listed in `fitline.Settings`. With arrays, `weights`
    and `cluster_by` are arrays too. `progress` is told what share of a file each pass has read.
    `channels` names columns of spend, which get diminishing returns and carry-over.
    `cluster` is "local", a Dask scheduler's address or a client; `device` names a GPU, as "cuda".
    """
    if channels is not None:  # it writes a formula, and comes back here
        from fitline.media.terms import fit_channels

        options |= {"cluster": cluster, "progress": progress}
        return fit_channels(fit, data, target, channels, **options)
    with connected(cluster) as client:
        problem = open_problem(data, target, options, progress, client)
        model = with_tuning(solve(problem), problem) if problem.tuning else solve(problem)
        return model if problem.rows.keep is None else validated(model, problem.rows)


def update(model: Model, data: Any, y: Any, weights: Any, reading: dict[str, Any]) -> Model:
    """See `Model.update`."""
    first, preconditioned = merged(model, data, y, weights, settings_from(reading))
    if model.descent:
        from fitline.methods import descent

        return finished(descent.refit(model, first, preconditioned), model)
    if model.penalty:
        from fitline.methods import penalised

        return finished(penalised.refit(model, first), model)
    return finished(fit_ols(first, reread=False, preconditioned=preconditioned), model)


def solve(problem: Problem) -> Model:
    settings = problem.settings
    if settings.auto:
        from fitline.methods.auto import fit_auto

        return fit_auto(problem)
    if settings.method == "gd":
        from fitline.methods.descent import fit_descent

        return fit_descent(problem)
    if settings.method != "ols" or settings.positive or settings.negative:
        from fitline.methods.penalised import fit_penalised

        return fit_penalised(problem)
    return fit_ols(problem.summarise())
