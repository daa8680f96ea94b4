"""Writing many rows with their figures, a part at a time, for `predict` and `value --roll`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from fitline.io.writing import write_csv, write_table
from fitline.model.export import describe_flags, priced_frame

if TYPE_CHECKING:
    from fitline.io.batch import Batch
    from fitline.io.notation import Notation
    from fitline.model.prediction import Predictions
    from fitline.valuation.roll import Roll


class PricedBatch(NamedTuple):
    """A batch of a table with its predictions. It is written as a part of a roll is."""

    batch: "Batch"
    predictions: "Predictions"

    def frame(self) -> Any:
        return priced_frame(self.batch, self.predictions)

    def to_list(self) -> list[dict[str, Any]]:
        return self.predictions.to_list()


def write_rows(
    parts: "Iterable[PricedBatch | Roll]", notation: "Notation", output: str | None, as_json: bool
) -> list[str]:
    """Write the rows to `output`, and print them as JSON; with neither, print them as CSV.

    Returns a sentence that counts their flags, unless the JSON shows those.
    """
    stdout, flagged = sys.stdout.buffer, Counter[str]()

    def frames() -> Iterator[Any]:
        opening = b"["
        for part in parts:
            flagged.update({flag: int(rows.sum()) for flag, rows in part.predictions.marks.items()})
            if as_json and len(part.predictions):
                stdout.write(opening + msgspec.json.encode(part.to_list())[1:-1])
                opening = b","
            if output or not as_json:
                yield part.frame()
        if as_json:
            stdout.write(b"]\n" if opening == b"," else b"[]\n")

    if output:
        write_table(output, frames(), notation)
    else:
        write_csv(stdout, frames(), notation)
    stdout.flush()
    return [] if as_json else describe_flags(flagged)
