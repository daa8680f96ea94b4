"""Automatic fitting: terms built and chosen from the data."""

from fitline.methods.auto.fitting import fit_auto

__all__ = ["fit_auto"]
