"""Automatic fitting: terms built and chosen from the data."""

from fitline.auto.fitting import fit_auto

__all__ = ["fit_auto"]
