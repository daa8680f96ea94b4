"""`fit`: the one place that strings reading, summarising and solving together."""

from typing import Any

from fitline.methods.job import Job
from fitline.methods.opening import open_job
from fitline.methods.ordinary import fit_ordinary
from fitline.methods.validation import validated
from fitline.model.model import Model
from fitline.summary.rows import Progress


def fit(
    data: Any, target: Any = None, *, progress: Progress | None = None, **options: Any
) -> Model:
    """Fit a linear model.

        fit("sales.csv", "price")      # a path, glob, or pandas, Polars, Arrow or Dask table
        fit(X, y)                      # lists, NumPy, SciPy sparse, or tensors
        fit(table, formula="log(price) ~ area + C(zip)")

    The options are those of `fitline fit`, listed in `fitline.Settings`. With arrays, `weights`
    and `cluster_by` are arrays too. `progress` is told what share of a file each pass has read.
    """
    job = open_job(data, target, options, progress)
    model = solve(job)
    return model if job.rows.keep is None else validated(model, job.rows)


def solve(job: Job) -> Model:
    settings = job.settings
    if settings.auto:
        from fitline.auto import fit_auto

        return fit_auto(job)
    if settings.method == "gd":
        from fitline.methods.descent import fit_descent

        return fit_descent(job)
    if settings.method != "ols" or settings.positive or settings.negative:
        from fitline.methods.penalised import fit_penalised

        return fit_penalised(job)
    return fit_ordinary(job.summarise())
