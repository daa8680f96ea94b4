"""The data files of Stata and SPSS, read with pyreadstat."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.io.sources.frames import HeldFrame, held_frame
from fitline.io.sources.sheet import spelled
from fitline.messages import _
from fitline.settings import Settings

STATA, SPSS = np.datetime64("1960"), np.datetime64("1582-10-14")
# By display format: when the count starts, NumPy's unit of time, and how many of them 1 is.
CALENDARS: dict[str, tuple[Any, str, int]] = {
    "%-?t[cC]": (STATA, "ms", 1),
    "%-?t?d": (STATA, "D", 1),
    "%-?tw": (STATA, "Y", 1),
    "%-?tm": (STATA, "M", 1),
    "%-?tq": (STATA, "M", 3),
    "%-?th": (STATA, "M", 6),
    "[AEJS]?DATE|(?:Q|MO|WK)YR|YMDHMS": (SPSS, "ms", 1000),
}


def open_statistical(path: Path, settings: Settings, spss: bool) -> HeldFrame:
    """Return the file's rows, with gaps for its codes for missing and labels for its categories."""
    try:
        import pyreadstat
    except ImportError as error:
        raise FitlineError(
            _("To read {path}, install the extra: pip install 'fitline[stata-spss]'"), path=path
        ) from error
    read = pyreadstat.read_sav if spss else pyreadstat.read_dta
    try:
        frame, about = read(
            str(path),
            encoding=settings.encoding,
            output_format="polars",
            disable_datetime_conversion=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise OSError(error) from error  # which `files.reading` words
    labels, formats = about.variable_value_labels, about.original_variable_types
    columns = [_labelled(_timed(c, formats[c.name]), labels.get(c.name, {})) for c in frame]
    return held_frame(pl.DataFrame(columns))


def _timed(cells: pl.Series, shown_as: str | None) -> pl.Series:
    """Return numbers as the dates or the durations that their format shows."""
    for pattern, (start, unit, steps) in CALENDARS.items():
        if re.match(pattern, shown_as or ""):
            counts = cells.cast(pl.Float64).to_numpy() * steps
            if unit == "Y":  # the last of Stata's 52 weeks takes the days that are left
                years, weeks = np.divmod(counts, 52)
                start, counts, unit = start + years.astype("m8[Y]"), 7 * weeks, "D"
            return pl.Series(cells.name, (start + counts.astype(f"m8[{unit}]")).astype("M8[ms]"))
    return spelled(cells) + " sec" if re.match("[DM]?TIME", shown_as or "") else cells


def _labelled(cells: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """Make a category of the cells, if each value has a label. An age with one for 99 stays.

    Codes that share a label are told apart by the code.
    """
    values = cells.drop_nulls().unique().sort().to_list() if labels else []
    if not values or any(value not in labels for value in values):
        return cells
    uses = Counter(labels[value] for value in values)
    names = [
        labels[v] if uses[labels[v]] == 1 else f"{labels[v]} ({str(v).removesuffix('.0')})"
        for v in values
    ]
    return cells.replace_strict(values, names, return_dtype=pl.Enum(list(dict.fromkeys(names))))
