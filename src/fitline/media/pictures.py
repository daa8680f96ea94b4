"""The pictures of media models, returns and plans."""

from fitline.drawing.kinds import PictureKind

KINDS = {
    "response": PictureKind("media.plots.curves", "model", ("features", "level", "budget")),
    "carryover": PictureKind("media.plots.curves", "model"),
    "returns": PictureKind("media.plots.bars", "both", ("level",)),
    "waterfall": PictureKind("media.plots.bars", "both"),
    "split": PictureKind("media.plots.bars"),
    "contributions": PictureKind("media.plots.timeline", "both"),
    "timeline": PictureKind("media.plots.timeline", "both"),
    "backtest": PictureKind("media.plots.timeline", "both"),
}
