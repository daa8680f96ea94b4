"""The levels that saving leaves out."""

from fitline.stats.imputing import lone_levels

__all__ = ["lone_levels"]
