"""From what a caller passes to rows that can be read again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.connecting import is_dask
from fitline.data.dataset import ArrayDataset
from fitline.data.devices import namespace, to_host
from fitline.data.tensors import as_array, as_vector
from fitline.design.design import array_design
from fitline.errors import FitlineError
from fitline.io.batch import Column, Levels
from fitline.messages import _
from fitline.settings import Settings

LARGE_FRAME_CELLS = 2**21


def array_rows(x: Any, y: Any, weights: Any, clusters: Any, settings: Settings) -> ArrayDataset:
    """A 1-D `x` is one feature."""
    x = x if isinstance(x, ColumnStack) else as_array(x, "X")
    x = x[:, None] if len(x.shape) == 1 else x
    if len(x.shape) != 2 or 0 in x.shape:
        raise FitlineError(
            _(
                "X has shape {shape}, but must be a matrix with at least one row and one column."
            ).format(shape=tuple(x.shape))
        )
    count, width = x.shape
    design = array_design(
        width, settings.intercept, weights is not None, settings.missing == "drop"
    )
    rows = ArrayDataset(design=design, x=x, y=as_vector(y, "y", count))
    if weights is not None:
        weights = as_vector(weights, "weights", count)
        xp = namespace(weights)
        least, most = float(xp.min(weights)), float(xp.max(weights))
        weightless = to_host(weights) == 0 if least == 0 else None
        sound = least >= 0 and most < np.inf
        rows = replace(rows, weights=weights, weightless=weightless, gaps=not sound)
    if clusters is not None:
        labels = np.ravel(clusters)
        labels = labels.astype(str) if labels.dtype == object else labels  # None does not sort
        distinct, codes = np.unique(labels, return_inverse=True)
        keys = [str(key) for key in distinct.tolist()]
        levels = Levels(as_vector(codes, "cluster_by", count), keys, keys)
        design = replace(design, clusters=Column("clusters", "category"))
        rows = replace(rows, design=design, clusters=levels)
    return rows


@dataclass(frozen=True)
class ColumnStack:
    """Separate columns that slice like one array, so that only a block is copied at a time."""

    columns: list[Tensor]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, rows: slice) -> Tensor:
        return np.array([column[rows] for column in self.columns]).T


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
    """A frame to which columns can be added: computed, and with one level of column names."""
    if is_dask(frame):
        return frame.to_frame() if frame.ndim == 1 else frame
    if hasattr(type(frame), "collect"):
        return frame.collect()
    if getattr(getattr(frame, "columns", None), "nlevels", 1) > 1:
        return frame.set_axis(frame.columns.to_flat_index(), axis=1)
    return frame


def with_outside_columns(frame: Any, outside: dict[str, Any]) -> Any:
    frame = as_frame(frame)
    count = len(next(iter(frame.values()))) if isinstance(frame, dict) else len(frame)
    columns = {
        name: np.ravel(values) if name == "clusters" else to_host(as_vector(values, name, count))
        for name, values in outside.items()
    }
    if isinstance(frame, dict):
        return frame | columns
    if hasattr(frame, "assign"):
        return frame.assign(**columns)
    import polars as pl

    return pl.DataFrame(frame).with_columns(
        pl.Series(name, values) for name, values in columns.items()
    )
