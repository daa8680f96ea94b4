"""An address in several columns: which they are, and whether it names a home or a building."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitline.io.batch import Batch, level_key
from fitline.valuation.keys import agree, keys_of
from fitline.valuation.vocabulary import Word, says

FEWEST_VALUES = 3  # a `street` with two levels is paved or not
ONE_TOWN = 0.97  # of the pairs of sales in streets of one name; with fewer, the name is not enough


class Address(NamedTuple):
    """Each field holds names of columns."""

    parts: list[str]  # in the order in which an address is written
    numbers: list[str]  # those that only tell a home from its neighbours, and have no price
    building: tuple[str, ...]  # a street and a block, if the block is numbered within the street


def find_address(sample: Batch, names: Sequence[str]) -> Address:
    """Look for a number or a block in a street, or else for a lot in a block."""

    def named(word: Word, fewest: int = FEWEST_VALUES) -> list[str]:
        hinted = (name for name in names if says(name, word))
        return [n for n in hinted if len(np.unique(keys_of(sample, [n]))) >= fewest][:1]

    number, block = named(Word.HOUSE_NUMBER), named(Word.BLOCK)
    street, unit = named(Word.STREET) or named(Word.POSTCODE), named(Word.UNIT)
    if block and (lot := named(Word.LOT)):  # as on a tax map, whose blocks are not a street's
        parts, numbers, building = block + lot, number, []
    elif street and (number or block):
        parts, numbers = unit + number + block + street, unit + number
        building = block and street + block
    else:
        return Address([], number, ())
    town = named(Word.TOWN, 2)
    if not agree(keys_of(sample, street or block), keys_of(sample, town), ONE_TOWN):
        parts += town
    return Address(parts, numbers, tuple(building))


def address_text(cells: Mapping[str, str]) -> str:
    """Write an address from the cells of its parts. Bare numbers, as on a tax map, get names."""
    cells = {name: cell for name, cell in cells.items() if cell}
    if all(map(str.isdigit, cells.values())):
        return ", ".join(f"{name} {cell}" for name, cell in cells.items())
    return " ".join(f"{cell}," if says(name, Word.UNIT) else cell for name, cell in cells.items())


def in_one_building(ours: Mapping[str, str], theirs: Mapping[str, str]) -> bool:
    """Whether two addresses are whole, and the same but for the number of the flat."""
    parts = [name for name in ours if not says(name, Word.UNIT)]
    return bool(parts) and all(level_key(ours[n]) == level_key(theirs[n]) != "" for n in parts)
