"""Pictures of data and models. Each takes an optional `ax` and returns its figure.

`fitline.plots.scenes` holds the arrays behind `surface`, `contour` and `descent`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitline.plots.animation import descent as descent
    from fitline.plots.curves import carryover as carryover
    from fitline.plots.curves import response as response
    from fitline.plots.diagnostics import residuals as residuals
    from fitline.plots.effects import coefficients as coefficients
    from fitline.plots.effects import path as path
    from fitline.plots.files import render as render
    from fitline.plots.files import save as save
    from fitline.plots.files import show as show
    from fitline.plots.fitted import fit as fit
    from fitline.plots.kinds import draw as draw
    from fitline.plots.learning import contour as contour
    from fitline.plots.learning import loss as loss
    from fitline.plots.learning import weights as weights
    from fitline.plots.media_bars import returns as returns
    from fitline.plots.media_bars import split as split
    from fitline.plots.media_bars import waterfall as waterfall
    from fitline.plots.media_time import backtest as backtest
    from fitline.plots.media_time import contributions as contributions
    from fitline.plots.media_time import timeline as timeline
    from fitline.plots.relations import correlation as correlation
    from fitline.plots.relations import pairs as pairs
    from fitline.plots.sample import sample_for as sample_for
    from fitline.plots.scenes import suitable as suitable
    from fitline.plots.sheet import max_width as max_width
    from fitline.plots.space import surface as surface
    from fitline.plots.space import xyz as xyz
    from fitline.plots.valuation import comparables as comparables
    from fitline.plots.valuation import market_index as market_index

# Imported on first use, so that neither `--help` nor the scenes wait for Matplotlib.
_MODULES = {
    "animation": ["descent"],
    "curves": ["carryover", "response"],
    "diagnostics": ["residuals"],
    "effects": ["coefficients", "path"],
    "files": ["render", "save", "show"],
    "fitted": ["fit"],
    "kinds": ["draw"],
    "learning": ["contour", "loss", "weights"],
    "media_bars": ["returns", "split", "waterfall"],
    "media_time": ["backtest", "contributions", "timeline"],
    "relations": ["correlation", "pairs"],
    "sample": ["sample_for"],
    "scenes": ["suitable"],
    "sheet": ["max_width"],
    "space": ["surface", "xyz"],
    "valuation": ["comparables", "market_index"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline.plots' has no attribute {name!r}")
    return getattr(import_module(f"fitline.plots.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
