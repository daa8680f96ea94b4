"""Where a source's rows are read: on this machine, or on Dask."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.features.design import Design
from fitline.messages import _
from fitline.settings import Settings
from fitline.summary.connecting import is_dask
from fitline.summary.rows import Progress, Rows, TableRows
from fitline.summary.sources import array_rows, as_frame, with_outside_columns
from fitline.tables.batch import Column

if TYPE_CHECKING:
    from fitline.tables.table import Table


def placed_table(
    data: Any, settings: Settings, client: Any = None, columns: Sequence[Column] | None = None
) -> "Table":
    from fitline.tables.table import open_table

    if not is_dask(data) and not client:
        return open_table(data, settings, columns)
    from fitline.summary.cluster import ClusterTable

    if is_dask(data):
        return ClusterTable.of_frame(data, settings, client, columns)
    return ClusterTable.of_files(open_table(data, settings, columns), client)


def with_columns(frame: Any, outside: dict[str, Any]) -> Any:
    """A frame of features, with a target or weights that came beside it. Rows match by place."""
    if not is_dask(frame):
        return with_outside_columns(frame, outside)
    from fitline.summary.cluster import with_lazy_columns

    return with_lazy_columns(as_frame(frame), outside)


def table_rows(design: Design, table: "Table", progress: Progress | None = None) -> Rows:
    if not hasattr(table, "remote"):
        return TableRows(design=design, table=table, progress=progress)
    from fitline.summary.cluster import ClusterRows

    return ClusterRows(design=design, parts=table.remote, table=table)


def placed_arrays(
    x: Any, y: Any, weights: Any, clusters: Any, settings: Settings, client: Any = None
) -> Rows:
    if not is_dask(x) and not client:
        return array_rows(x, y, weights, clusters, settings)
    from fitline.summary.cluster import cluster_arrays

    if clusters is not None:
        raise FitlineError(_("On Dask, clustered errors need a table with a column of clusters."))
    return cluster_arrays(x, y, weights, settings, client)
