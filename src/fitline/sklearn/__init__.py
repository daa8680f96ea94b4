"""scikit-learn's linear estimators on fitline's solvers.

Each is a subclass of its namesake, so it has the same parameters, tags and metadata routing.
"""

from importlib.util import find_spec

from fitline.messages import _

if not find_spec("sklearn"):
    raise ModuleNotFoundError(
        _("These estimators need scikit-learn. Run: pip install 'fitline[sklearn]'"), name="sklearn"
    )

from fitline.sklearn.fixed import ElasticNet, Lasso, LinearRegression, Ridge
from fitline.sklearn.tuned import ElasticNetCV, LassoCV, RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
]
