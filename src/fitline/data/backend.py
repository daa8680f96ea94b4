"""Where a source's rows are read: on this machine, or on Dask."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fitline.data.arrays import array_rows, as_frame, with_outside_columns
from fitline.data.connecting import is_dask
from fitline.data.dataset import Dataset, Progress, TableDataset
from fitline.design.design import Design
from fitline.errors import FitlineError
from fitline.io.batch import Column
from fitline.messages import _
from fitline.settings import Settings

if TYPE_CHECKING:
    from fitline.io.table import Table


def placed_table(
    data: Any, settings: Settings, client: Any = None, columns: Sequence[Column] | None = None
) -> "Table":
    from fitline.io.table import open_table

    if not is_dask(data) and not client:
        return open_table(data, settings, columns)
    from fitline.data.cluster import DaskTable

    if is_dask(data):
        return DaskTable.of_frame(data, settings, client, columns)
    return DaskTable.of_files(open_table(data, settings, columns), client)


def with_columns(frame: Any, outside: dict[str, Any]) -> Any:
    """A frame of features, with a target or weights that came beside it. Rows match by place."""
    if not is_dask(frame):
        return with_outside_columns(frame, outside)
    from fitline.data.cluster import with_lazy_columns

    return with_lazy_columns(as_frame(frame), outside)


def table_rows(design: Design, table: "Table", progress: Progress | None = None) -> Dataset:
    if not hasattr(table, "remote"):
        return TableDataset(design=design, table=table, progress=progress)
    from fitline.data.cluster import DaskDataset

    return DaskDataset(design=design, parts=table.remote, table=table)


def placed_arrays(
    x: Any, y: Any, weights: Any, clusters: Any, settings: Settings, client: Any = None
) -> Dataset:
    if not is_dask(x) and not client:
        return array_rows(x, y, weights, clusters, settings)
    from fitline.data.cluster import cluster_arrays

    if clusters is not None:
        raise FitlineError(_("On Dask, clustered errors need a table with a column of clusters."))
    return cluster_arrays(x, y, weights, settings, client)
