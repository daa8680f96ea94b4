"""The data files of Stata and SPSS, read with pyreadstat."""

from pathlib import Path
from typing import Any

import polars as pl

from fitline.errors import FitlineError
from fitline.io.sources.frames import HeldFrame, plain_types
from fitline.messages import _
from fitline.settings import Settings


def open_statistical(path: Path, settings: Settings, spss: bool) -> HeldFrame:
    """The file's rows, with gaps for its codes for missing and labels for its categories."""
    try:
        import pyreadstat
    except ImportError as error:
        raise FitlineError(
            _("To read {path}, install the extra: pip install 'fitline[stata-spss]'"), path=path
        ) from error
    read = pyreadstat.read_sav if spss else pyreadstat.read_dta
    try:
        frame, about = read(str(path), encoding=settings.encoding, output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise FitlineError(
            _("Cannot read {path}: {reason}. Check that it is whole and yours to read."),
            path=path,
            reason=str(error),
        ) from error
    labels = about.variable_value_labels
    columns = [_labelled(cells, labels.get(cells.name, {})) for cells in frame]
    return HeldFrame(plain_types(pl.DataFrame(columns)))


def _labelled(cells: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """A category, if each value has a label. An age with a label only for 99 stays a number."""
    values = cells.drop_nulls().unique().sort().to_list() if labels else []
    if not values or any(value not in labels for value in values):
        return cells
    names = [labels[value] for value in values]
    return cells.replace_strict(values, names, return_dtype=pl.Enum(list(dict.fromkeys(names))))
