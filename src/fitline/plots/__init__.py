"""Pictures of data and models. Each takes an optional `ax` and returns its figure.

`fitline.plots.scenes` holds the arrays behind `surface`, `contour` and `descent`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitline.drawing.kinds import picture_kinds

if TYPE_CHECKING:
    from fitline.drawing.files import render as render
    from fitline.drawing.files import save as save
    from fitline.drawing.files import show as show
    from fitline.drawing.sheet import max_width as max_width
    from fitline.media.plots.bars import returns as returns
    from fitline.media.plots.bars import split as split
    from fitline.media.plots.bars import waterfall as waterfall
    from fitline.media.plots.curves import carryover as carryover
    from fitline.media.plots.curves import response as response
    from fitline.media.plots.timeline import backtest as backtest
    from fitline.media.plots.timeline import contributions as contributions
    from fitline.media.plots.timeline import timeline as timeline
    from fitline.plots.animation import descent as descent
    from fitline.plots.diagnostics import residuals as residuals
    from fitline.plots.effects import coefficients as coefficients
    from fitline.plots.effects import path as path
    from fitline.plots.fitted import fit as fit
    from fitline.plots.kinds import draw as draw
    from fitline.plots.learning import contour as contour
    from fitline.plots.learning import loss as loss
    from fitline.plots.learning import weights as weights
    from fitline.plots.relations import correlation as correlation
    from fitline.plots.relations import pairs as pairs
    from fitline.plots.sample import sample_for as sample_for
    from fitline.plots.scenes import suitable as suitable
    from fitline.plots.space import surface as surface
    from fitline.plots.space import xyz as xyz
    from fitline.valuation.plots import comparables as comparables
    from fitline.valuation.plots import market_index as market_index

# Imported on first use, so that neither `--help` nor the scenes wait for Matplotlib.
_MODULES = {name: kind.module for name, kind in picture_kinds().items()} | {
    **dict.fromkeys(("render", "save", "show"), "drawing.files"),
    "draw": "plots.kinds",
    "max_width": "drawing.sheet",
    "sample_for": "plots.sample",
    "suitable": "plots.scenes",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fitline.plots' has no attribute {name!r}")
    return getattr(import_module(f"fitline.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
