"""Linear regression for people who need an answer from a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitline.api import fit as fit
    from fitline.comparing import compare as compare
    from fitline.data.profile import inspect as inspect
    from fitline.errors import FitlineError as FitlineError
    from fitline.errors import FitlineWarning as FitlineWarning
    from fitline.media.plan import plan as plan
    from fitline.media.planner import Planner as Planner
    from fitline.media.returns import returns as returns
    from fitline.messages import language as language
    from fitline.methods.validation import evaluate as evaluate
    from fitline.model.influence import diagnose as diagnose
    from fitline.model.model import Model as Model
    from fitline.model.prediction import Predictions as Predictions
    from fitline.model.results.anova import anova as anova
    from fitline.model.results.side_by_side import side_by_side as side_by_side
    from fitline.model.results.slopes import slopes as slopes
    from fitline.model.storage import load as load
    from fitline.settings import Settings as Settings
    from fitline.shipped import examples_folder as examples_folder
    from fitline.valuation.appraisal import Valuer as Valuer
    from fitline.valuation.appraisal import market_index as market_index
    from fitline.valuation.appraisal import value as value
    from fitline.valuation.roll import value_roll as value_roll
    from fitline.valuation.sales import screen as screen
    from fitline.valuation.study import ratio_study as ratio_study

# Imported on first use, so that `fitline --help` does not wait for NumPy.
_HOMES = {
    "FitlineError": "errors",
    "FitlineWarning": "errors",
    "Model": "model.model",
    "Planner": "media.planner",
    "Predictions": "model.prediction",
    "Settings": "settings",
    "Valuer": "valuation.appraisal",
    "anova": "model.results.anova",
    "compare": "comparing",
    "diagnose": "model.influence",
    "evaluate": "methods.validation",
    "examples_folder": "shipped",
    "fit": "api",
    "inspect": "data.profile",
    "language": "messages",
    "load": "model.storage",
    "market_index": "valuation.appraisal",
    "plan": "media.plan",
    "returns": "media.returns",
    "ratio_study": "valuation.study",
    "screen": "valuation.sales",
    "side_by_side": "model.results.side_by_side",
    "slopes": "model.results.slopes",
    "value": "valuation.appraisal",
    "value_roll": "valuation.roll",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("plots", "report", "sklearn"):
        return import_module(f"fitline.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"fitline.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
