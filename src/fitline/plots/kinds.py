"""Every kind of picture by name, for callers that choose one at run time."""

from typing import TYPE_CHECKING, Any, NamedTuple

from fitline.errors import FitlineError, listing
from fitline.messages import _

if TYPE_CHECKING:
    from fitline.model.model import Model


class Kind(NamedTuple):
    needs: str  # "data", "model" or "both"
    options: tuple[str, ...] = ()
    method: str = "ols"  # how the command line fits, when it is given a target and no model


KINDS = {
    "correlation": Kind("data", ("features",)),
    "pairs": Kind("data", ("features",)),
    "fit": Kind("both", ("features", "new", "level")),
    "surface": Kind("both", ("features", "style", "elev", "azim")),
    "residuals": Kind("both"),
    "coefficients": Kind("model"),
    "path": Kind("model", method="lasso"),
    "loss": Kind("model", method="gd"),
    "weights": Kind("model", method="gd"),
    "contour": Kind("model", ("features",), "gd"),
    "descent": Kind("both", ("features", "frames"), "gd"),
    "response": Kind("model", ("features", "level", "budget")),
    "carryover": Kind("model"),
    "returns": Kind("both", ("level",)),
    "waterfall": Kind("both"),
    "contributions": Kind("both"),
    "timeline": Kind("both"),
    "backtest": Kind("both"),
}


def draw(kind: str, model: "Model", data: Any = None, **options: Any) -> Any:
    """One kind of picture of a model and its data. `suitable(model)` lists those that it has."""
    from fitline import plots

    if kind not in KINDS:
        raise FitlineError(
            _("There is no picture {kind!r}. Choose from: {kinds}.").format(
                kind=kind, kinds=listing(KINDS, 20)
            )
        )
    needs, function = KINDS[kind].needs, getattr(plots, kind)
    if needs == "model":
        return function(model, **options)
    if data is None:
        raise FitlineError(
            _("The {kind!r} picture draws rows. Give the data too.").format(kind=kind)
        )
    return (
        function(data, model=model, **options)
        if needs == "data"
        else function(model, data, **options)
    )
