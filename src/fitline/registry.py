"""The methods of fitting, by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import Any

# What `method=` takes: the module under `fitline.methods`, and the class in it.
METHODS = {
    "ols": "ols.OLS",
    "ridge": "penalised.Penalised",
    "lasso": "penalised.Penalised",
    "elasticnet": "penalised.Penalised",
    "gd": "descent.GradientDescent",
    "huber": "huber.Huber",
    "quantile": "quantile.Quantile",
    "forward": "selection.Selection",
    "backward": "selection.Selection",
    "subsets": "selection.Selection",
}
# Those that another option asks for.
IMPLIED = {"auto": "auto.Auto", "signed": "penalised.SignedOLS"}


def method_class(name: str) -> Any:
    module, _dot, kind = (METHODS | IMPLIED)[name].rpartition(".")
    return getattr(import_module(f"fitline.methods.{module}"), kind)
