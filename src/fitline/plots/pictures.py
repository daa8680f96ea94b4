"""The pictures that any model or table can have."""

from fitline.drawing.kinds import PictureKind

KINDS = {
    "correlation": PictureKind("plots.relations", "data", ("features",)),
    "pairs": PictureKind("plots.relations", "data", ("features",)),
    "fit": PictureKind("plots.fitted", "both", ("features", "new", "level")),
    "surface": PictureKind("plots.space", "both", ("features", "style", "elev", "azim")),
    "xyz": PictureKind("plots.space"),
    "residuals": PictureKind("plots.diagnostics", "both"),
    "coefficients": PictureKind("plots.effects", "model"),
    "path": PictureKind("plots.effects", "model", method="lasso"),
    "loss": PictureKind("plots.learning", "model", method="gd"),
    "weights": PictureKind("plots.learning", "model", method="gd"),
    "contour": PictureKind("plots.learning", "model", ("features",), "gd"),
    "descent": PictureKind("plots.animation", "both", ("features", "frames"), "gd"),
}
