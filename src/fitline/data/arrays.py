"""A matrix of features as a dataset, and frames that are no more than a matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.connecting import is_dask
from fitline.data.dataset import ArrayDataset
from fitline.data.slots import Slots
from fitline.data.tensors import as_array
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.spelling import Option

LARGE_FRAME_CELLS = 2**21  # a smaller frame is quick as a table, which checks more


def array_dataset(design: Design, x: Tensor, slots: Slots) -> ArrayDataset:
    if hasattr(x, "tocsr") and not design.plain:
        text = _("A sparse X can have no gaps. Drop {option}, or pass a dense X.")
        raise FitlineError(text, option=Option("missing_codes"))
    slots.check_length(x.shape[0])
    unsound, weightless = slots.screened()
    gaps = unsound or not design.plain  # a code for missing is a gap
    return ArrayDataset(design=design, x=x, slots=slots, weightless=weightless, gaps=gaps)


def as_matrix(x: Any) -> Tensor:
    """`x` as a matrix with rows and columns. A 1-D `x` is one feature."""
    x = x if isinstance(x, ColumnStack) else as_array(x, "X")
    x = x[:, None] if len(x.shape) == 1 else x
    if len(x.shape) != 2 or 0 in x.shape:
        raise FitlineError(
            _(
                "X has shape {shape}, but must be a matrix with at least one row and one column."
            ).format(shape=tuple(x.shape))
        )
    return x


@dataclass(frozen=True)
class ColumnStack:
    """Separate columns that slice like one array, so that only a block is copied at a time."""

    columns: list[Tensor]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, key: slice | tuple[slice, slice]) -> Tensor:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        return np.array([column[rows] for column in self.columns[columns]]).T


def float_matrix(frame: Any) -> Tensor | None:
    """A large pandas or Polars frame of floats as an array, without a copy; else None."""
    if is_dask(frame) or not hasattr(frame, "dtypes") or np.prod(frame.shape) < LARGE_FRAME_CELLS:
        return None
    if any(str(dtype).lower() not in ("float64", "float32") for dtype in frame.dtypes):
        return None
    if not hasattr(frame, "iloc"):
        return ColumnStack([column.to_numpy() for column in frame.iter_columns()])
    if np.shares_memory(frame.head(2).to_numpy(), frame.iloc[:2, 0].to_numpy()):
        return frame.to_numpy()
    return ColumnStack([column.to_numpy(na_value=np.nan) for _name, column in frame.items()])


def as_frame(frame: Any) -> Any:
    """A table with one level of column names, collected if it is a lazy Polars frame."""
    if is_dask(frame):
        return frame.to_frame() if frame.ndim == 1 else frame
    if hasattr(type(frame), "collect"):
        return frame.collect()
    if getattr(getattr(frame, "columns", None), "nlevels", 1) > 1:
        return frame.set_axis(frame.columns.to_flat_index(), axis=1)
    return frame
