"""The printable page for one valuation, which the valuation package draws."""

from fitline.valuation.page import valuation_page

__all__ = ["valuation_page"]
