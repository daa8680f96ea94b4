"""A table's rows with their predictions beside them, batch by batch."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import polars as pl

from fitline.arrays import Mask
from fitline.data.dataset import Progress
from fitline.data.new_rows import absent_notes, new_batches
from fitline.errors import listing
from fitline.io.batch import Batch
from fitline.io.names import free_prefix
from fitline.io.table import Table
from fitline.messages import _
from fitline.model.flags import explain_flag
from fitline.model.inputs import open_to_predict as open_to_predict
from fitline.model.inputs import predicted
from fitline.model.model import Model
from fitline.model.prediction import Predictions, Request

# In a summary, flags that the user can mend in the file come first.
FLAG_ORDER = ("unreadable", "invalid", "no_data", "unseen_level", "outside_range")


def predicted_batches(
    model: Model,
    table: Table,
    request: Request,
    *,
    raw: bool = True,
    progress: Progress | None = None,
) -> Iterator[tuple[Batch, Predictions]]:
    """Each batch of a table from `open_to_predict`, with its predictions."""
    batches = partial(new_batches, model.design, table, raw=raw, progress=progress)
    return predicted(model, batches, request)


def priced_frame(batch: Batch, result: Predictions) -> pl.DataFrame:
    """The input columns as they were, then prediction, lower, upper and flags."""
    assert batch.raw is not None
    added = {
        name: pl.lit(pl.Series(getattr(result, name), nan_to_null=True))
        for name in ("prediction", "lower", "upper")
    } | {"flags": _joined(result.marks, "; ")}
    prefix = free_prefix(added, batch.raw.columns)
    return batch.raw.with_columns(value.alias(prefix + name) for name, value in added.items())


def by_urgency(flagged: Counter[str]) -> list[str]:
    """The flags in the order of `FLAG_ORDER`, and within it the commonest first."""
    ranks = {code: rank for rank, code in enumerate(FLAG_ORDER)}
    return sorted(flagged, key=lambda f: (ranks.get(f.partition(":")[0], len(ranks)), -flagged[f]))


def describe_export(model: Model, table: Table, flagged: Counter[str]) -> list[str]:
    """What to say once every row is predicted. `flagged` counts the rows with each flag."""
    lines = [note.describe() for note in (*table.notes, *absent_notes(model.design, table))]
    return lines + describe_flags(flagged)


def describe_flags(flagged: Counter[str]) -> list[str]:
    flags = by_urgency(flagged)
    counts = listing(f"{flag} ({flagged[flag]:,})" for flag in flags)
    return [_("Rows with flags: {counts}.").format(counts=counts)] if flags else []


def with_flags_in_words(model: Model, frame: pl.DataFrame, result: Predictions) -> pl.DataFrame:
    """`frame` with a last column that explains each row's flags, for a reader of a spreadsheet."""
    name = _("Flags in words")
    name = free_prefix([name], frame.columns) + name
    words = {explain_flag(model, flag): rows for flag, rows in result.marks.items()}
    return frame.with_columns(_joined(words, " ").alias(name))


def _joined(marks: dict[str, Mask], separator: str) -> pl.Expr:
    """For each row, the keys whose masks hold it; null if none does."""
    texts = [pl.when(pl.Series(rows)).then(pl.lit(text)) for text, rows in marks.items()]
    found = pl.concat_str(texts, separator=separator, ignore_nulls=True) if texts else pl.lit("")
    return found.replace("", None)
