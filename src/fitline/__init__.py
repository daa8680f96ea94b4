"""Linear regression for people who need an answer from a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitline.errors import FitlineError as FitlineError
    from fitline.fitting import fit as fit
    from fitline.messages import language as language
    from fitline.methods.validation import evaluate as evaluate
    from fitline.model.model import Model as Model
    from fitline.model.prediction import Predictions as Predictions
    from fitline.model.storage import load as load
    from fitline.settings import Settings as Settings

# Imported on first use, so that `fitline --help` does not wait for NumPy.
_HOMES = {
    "FitlineError": "errors",
    "Model": "model.model",
    "Predictions": "model.prediction",
    "Settings": "settings",
    "compare": "comparing",
    "examples_folder": "shipped",
    "Planner": "planning.plan",
    "Valuer": "valuation.appraisal",
    "plan": "planning.plan",
    "ratio_study": "valuation.ratios",
    "value": "valuation.appraisal",
    "evaluate": "methods.validation",
    "fit": "fitting",
    "inspect": "tables.profile",
    "language": "messages",
    "load": "model.storage",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"fitline.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
