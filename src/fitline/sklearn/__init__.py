"""scikit-learn's linear estimators on fitline's solvers.

Each is a subclass of its namesake, so it has the same parameters, tags and metadata routing.
"""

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
