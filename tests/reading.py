"""The tests' one way to read a table without fitting it."""

import numpy as np

from fitline.io.batch import Batch
from fitline.io.inputs import open_table
from fitline.settings import Settings


def read_table(data, columns=None, **options):
    """The table as a fit with these options reads it, or as a model that saved `columns` does."""
    return open_table(data, Settings(**options), columns)


def contents(table):
    """Each column's values or labels, with None for a gap."""
    batch = Batch.joined(list(table.batches(table.columns)))
    numbers = {n: [None if np.isnan(x) else x for x in v] for n, v in batch.numbers.items()}
    levels = {n: [[*v.labels, None][code] for code in v.codes] for n, v in batch.levels.items()}
    return numbers | levels


def kinds_of_note(table):
    return {note.kind: note.count for note in table.notes}
