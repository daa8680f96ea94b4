"""Tables that come through Arrow's stream interface alone, such as a database's query."""

from typing import Any

from fitline.errors import FitlineError
from fitline.messages import _


def is_stream(data: Any) -> bool:
    """Whether `data` is such a table. Frames and series have the interface too, but are arrays."""
    return hasattr(type(data), "__arrow_c_stream__") and not hasattr(type(data), "__array__")


def collected(data: Any) -> Any:
    """A stream as a frame, since its rows may come only once, or in another order each time."""
    if not is_stream(data):
        return data
    import polars as pl

    try:
        return pl.DataFrame(data)
    except pl.exceptions.PolarsError as error:
        text = _("The table cannot be read ({reason}). Select only numbers, dates and text.")
        raise FitlineError(text, reason=str(error).partition(". ")[0]) from error
