"""Moved to `fitline.vocabulary`."""

from fitline.vocabulary import is_area, is_price, is_unit_price

__all__ = ["is_area", "is_price", "is_unit_price"]
