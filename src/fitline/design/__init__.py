"""Formulas, terms and levels: from typed batches to numeric blocks."""
