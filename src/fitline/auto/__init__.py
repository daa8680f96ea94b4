"""Automatic fitting, for any target: terms built and chosen from the data."""
