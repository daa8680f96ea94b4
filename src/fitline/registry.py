"""What can be added without changing the core: methods by name, and what folders provide.

Everything here is imported only when it is asked for, so that a plain fit starts quickly.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

# What `method=` takes: a module of the package, and the class in it.
METHODS = {
    "ols": "methods.ols.OLS",
    "ridge": "methods.penalised.Penalised",
    "lasso": "methods.penalised.Penalised",
    "elasticnet": "methods.penalised.Penalised",
    "gd": "methods.descent.GradientDescent",
    "huber": "methods.huber.Huber",
    "quantile": "methods.quantile.Quantile",
    "forward": "methods.selection.Selection",
    "backward": "methods.selection.Selection",
    "subsets": "methods.selection.Selection",
}
# Those that another option asks for.
IMPLIED = {"auto": "auto.fitting.Auto", "signed": "methods.penalised.SignedOLS"}


def method_class(name: str) -> Any:
    module, _dot, kind = (METHODS | IMPLIED)[name].rpartition(".")
    return getattr(import_module(f"fitline.{module}"), kind)


@cache
def provided(name: str) -> list[ModuleType]:
    """The module of this name from each of the package's folders that has one.

    This is how the core meets an application without importing it: by its `application`, its
    formula `functions`, the `records` that it saves, and its `pictures`.
    """
    roots = import_module("fitline").__path__
    folders = {path.parent.name for root in roots for path in Path(root).glob(f"*/{name}.py")}
    return [import_module(f"fitline.{folder}.{name}") for folder in sorted(folders)]
