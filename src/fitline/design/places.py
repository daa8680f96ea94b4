"""Moved to `fitline.vocabulary`."""

from fitline.vocabulary import is_code_name, is_district_name, is_place_code_name, is_place_name

__all__ = ["is_code_name", "is_district_name", "is_place_code_name", "is_place_name"]
