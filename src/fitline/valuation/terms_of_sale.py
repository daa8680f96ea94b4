"""The columns that say how a home was sold, and which of their levels is a sale at arm's length."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import levels_of
from fitline.errors import FitlineError, listing
from fitline.io.batch import Batch, Column
from fitline.io.cells.typed import read_values
from fitline.messages import _
from fitline.spelling import Option
from fitline.valuation.keys import keys_of
from fitline.valuation.vocabulary import Word, says

MAX_TERMS = 30  # a column with more levels holds something else
COMMON = 0.25  # the share of the sales that those at arm's length have at the least


def found_terms(sample: Batch, names: Sequence[str], prices: Floats) -> dict[str, str]:
    """Return the level at arm's length of each column whose name or levels show terms of sale.

    It is the level that says so, or else the dearest of the common ones.
    """
    found = {}
    for name in names:
        if not (name in sample.levels or says(name, Word.TERMS)):
            continue
        codes, _keys, labels = levels_of(sample, name)
        if len(labels) > MAX_TERMS:
            continue
        named = [label for label in labels if says(label, Word.ARMS_LENGTH)]
        forced = named and any(says(label, Word.FORCED) for label in labels)
        common = np.flatnonzero(np.bincount(codes) >= COMMON * len(codes))
        if forced or (says(name, Word.TERMS) and (named or len(common))):
            by_price = sorted(common, key=lambda code: -np.median(prices[codes == code]))
            found[name] = named[0] if named else labels[by_price[0]]
    return found


def declared_level(sample: Batch, column: Column, level: str) -> str:
    """Return the level that the user named, or refuse one that no sale has."""
    name = column.name
    if keys_of(read_values([column], {name: level}), [name])[0] not in keys_of(sample, [name]):
        text = _("No sale has {name}={level}. Give {option} one of: {levels}.")
        levels = listing(filter(None, levels_of(sample, name).labels))
        raise FitlineError(
            text, name=name, level=level, option=Option("arms_length"), levels=levels
        )
    return level
