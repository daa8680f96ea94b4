"""The pictures of a valuation."""

from fitline.drawing.kinds import PictureKind

KINDS = {
    "comparables": PictureKind("valuation.plots"),
    "market_index": PictureKind("valuation.plots"),
}
