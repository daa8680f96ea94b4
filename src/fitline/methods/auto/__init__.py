"""Automatic fitting: terms built and chosen from the data."""

from fitline.methods.auto.fitting import Auto

__all__ = ["Auto"]
