"""Parameters, weights and routed metadata, checked through scikit-learn's public interface."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import process_routing

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.messages import _

# The type and the range of each parameter that is a single number.
_RANGES: dict[str, Any] = {
    "alpha": (Real, 0, np.finfo(float).max),
    "alphas": (Real, np.finfo(float).tiny, np.inf),
    "eps": (Real, np.finfo(float).tiny, np.inf),
    "l1_ratio": (Real, 0, 1),
    "max_iter": (Integral, 1, np.inf),
    "tol": (Real, 0, np.inf),
}
_FLAGS = ("fit_intercept", "positive", "store_cv_results", "alpha_per_target")
_CHOICES = {
    "gcv_mode": (None, "auto", "svd", "eigen"),
    "selection": ("cyclic", "random"),
    "solver": ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
}


def check_parameters(parameters: dict[str, Any], lists: tuple[str, ...]) -> None:
    """Those named in `lists` may hold several numbers, which the estimator checks itself."""
    for name, value in parameters.items():
        if name in _RANGES:
            kind, low, high = _RANGES[name]
            several = name in lists and np.ndim(value) > 0
            unlimited = name == "max_iter" and value is None
            sound = several or unlimited or (isinstance(value, kind) and low <= value <= high)
        elif name in _FLAGS:
            sound = isinstance(value, bool | np.bool_)
        else:
            sound = name not in _CHOICES or value in _CHOICES[name]
        if not sound:
            raise FitlineError(
                _(
                    "The {name!r} parameter cannot be {value!r}. It takes the values that "
                    "scikit-learn documents for it."
                ).format(name=name, value=value)
            )


def checked_weights(given: Any, count: int) -> Floats:
    """`sample_weight` as a value for each row. One number stands for all."""
    if isinstance(given, Real):
        given = np.full(count, given)
    weights: Floats = check_array(
        given,
        ensure_2d=False,
        dtype=np.float64,
        order="C",
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (count,) or not weights.any():
        raise FitlineError(
            _(
                "sample_weight needs one weight for each of the {count:,} rows, and not all zero."
            ).format(count=count)
        )
    return weights


def routed(estimator: Any, sample_weight: Any, params: dict[str, Any]) -> Any:
    """What metadata routing sends to the splitter and the scorer; None if it is off."""
    if get_config()["enable_metadata_routing"]:
        return process_routing(estimator, "fit", sample_weight=sample_weight, **params)
    if params:
        raise FitlineError(
            _(
                "fit takes {names} only with sklearn.set_config(enable_metadata_routing=True)."
            ).format(names=", ".join(params))
        )
    return None
