"""Valuing one home, and judging a model as assessors do."""
