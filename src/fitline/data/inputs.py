"""`as_dataset`: the one way from whatever a caller passes to rows that can be read again."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fitline.data.arrays import array_dataset, as_frame, as_matrix, float_matrix
from fitline.data.connecting import is_dask
from fitline.data.dataset import Dataset, Progress, TableDataset
from fitline.data.slots import NAMES, Slots, check_order, is_two_way, label, roles
from fitline.data.table_design import table_design
from fitline.data.tensors import is_table
from fitline.design.design import Design, array_design, plain_terms
from fitline.errors import FitlineError, listing
from fitline.io.batch import Column
from fitline.io.derived import stored
from fitline.io.names import no_such_column
from fitline.io.schema.codes import with_codes
from fitline.io.schema.roles import with_giveaways
from fitline.messages import _
from fitline.settings import Settings
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.io.table import Table

Arrays = tuple[Any, Any, Any]  # y, weights and clusters as the caller gave them; None if not
HEAD_ROWS = 2000  # enough to show that a frame's floats are no dates
_OPTIONS = ("target", "weights", "cluster_by")


def as_dataset(
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    clusters: Any = None,
    spec: Settings | Design,
    read: Settings | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> Dataset:
    """Files, a table or a matrix as a dataset. `y`, `weights` and `clusters` are arrays beside it.

    `spec` is the settings of a new fit, from which the design is settled, or the design of a
    model, whose columns are then read with the options in `read`. With a Dask `client`, or a Dask
    collection as `data`, the rows stay on the workers.
    """
    arrays = y, weights, clusters
    if not is_dask(data):
        columns = data.items() if type(data) is dict else [("X", data)]
        check_order([*columns, *zip(NAMES, arrays, strict=True)])
    if isinstance(spec, Design):
        return _like(spec, data, arrays, read or Settings(), client, progress)
    given = [option for option, values in zip(_OPTIONS, arrays, strict=True) if values is not None]
    by_name = any(getattr(spec, option) for option in _OPTIONS if option not in given)
    if y is not None and (spec.exclude or spec.include):
        text = _("{option} needs a table, with the target named among its columns.")
        raise FitlineError(text, option=Option("exclude" if spec.exclude else "include"))
    arrays_alone = y is not None and not (by_name or spec.formula or spec.features)
    if not is_table(data):
        if not arrays_alone or spec.where or set((spec.types or {}).values()) - {"number"}:
            raise FitlineError(
                _(
                    "An array has no column names. Call fit(X, y) with arrays alone, or pass a "
                    "table."
                )
            )
        return _of_matrix(data, arrays, spec, client)
    names: tuple[str, ...] = ()
    if y is not None:
        data = as_frame(data)
        names = _column_names(data)  # the caller chose these, as if by naming them
    if (
        arrays_alone
        and not (client or spec.auto or spec.types or spec.where)
        and (floats := _plain_floats(data, names))
    ):
        return _of_matrix(floats[0], arrays, spec, None, floats[1])
    spec = replace(spec, **dict.fromkeys(given))  # type: ignore[arg-type]
    read = (
        replace(spec, features=names)
        if names and not (spec.features or spec.formula or spec.auto)
        else spec
    )
    table = _open(data, arrays, read, client)
    target = None if y is None else _target(y, table.columns)
    design, schema = table_design(table, spec, target)
    rows = _of_table(table, arrays, _with_roles(design, arrays, table.columns), progress)
    if target and table.complete and rows.is_local:  # y came beside X, which may give it away
        schema = with_giveaways(schema, next(rows.batches()), target, design.columns)
    return replace(rows, schema=schema)


def _like(
    design: Design,
    data: Any,
    arrays: Arrays,
    read: Settings,
    client: Any,
    progress: Progress | None,
) -> Dataset:
    if is_table(data):
        design = _with_roles(design, arrays, [column.name for column in design.columns])
        beside = [c for c, values in zip(roles(design), arrays, strict=True) if values is not None]
        columns = [column for column in stored(design.needed) if column not in beside]
        table = _open(as_frame(data) if beside else data, arrays, read, client, columns)
        rows = _of_table(table, arrays, design, progress)
        return replace(rows, design=design.continued(lambda: rows.local(_("Carry-over")).batches()))
    rows, design = _of_matrix(data, arrays, Settings(), client), _with_declared_codes(design, read)
    fits = design.takes_matrix and len(rows.design.columns) == len(design.columns)
    if not fits or design.transform:
        raise FitlineError(
            _("This model needs a table with the columns {names}.").format(
                names=listing(column.name for column in design.needed)
            )
        )
    if design.weights and arrays[1] is None:
        raise FitlineError(_("This model is weighted. Pass the rows' weights too."))
    design = _with_roles(design, arrays, [column.name for column in design.columns])
    return replace(rows, design=design).checked()


def _of_matrix(
    x: Any, arrays: Arrays, spec: Settings, client: Any, columns: tuple[Column, ...] = ()
) -> Dataset:
    if arrays[0] is None:
        raise FitlineError(_("With an array as X, pass the target y too."))

    def design_for(width: int) -> Design:
        design = array_design(width, spec.intercept, arrays[1] is not None, spec.missing == "drop")
        names = [column.name for column in columns]
        if columns:
            target = _target(arrays[0], names)
            design = replace(design, target=target, columns=columns, terms=plain_terms(columns))
        for name in {*(spec.types or ()), *(spec.missing_codes or ())} - {*design.dense_names}:
            raise no_such_column("X", name, design.dense_names)
        return _with_roles(_with_declared_codes(design, spec), arrays, names)

    if is_dask(x) or client:
        from fitline.data.cluster import dask_arrays

        return dask_arrays(x, arrays, design_for, client)
    x = as_matrix(x)
    return array_dataset(design_for(x.shape[1]), x, Slots.of(*arrays))


def _with_declared_codes(design: Design, settings: Settings) -> Design:
    if not settings.missing_codes:
        return design
    return replace(design, columns=tuple(with_codes(design.columns, settings.missing_codes)))


def _open(
    data: Any, arrays: Arrays, read: Settings, client: Any, columns: Sequence[Column] | None = None
) -> "Table":
    if is_dask(data) or client:
        from fitline.data.cluster import dask_table

        return dask_table(data, arrays, read, client, columns)
    from fitline.io.inputs import open_table

    return open_table(data, read, columns)


def _of_table(table: "Table", arrays: Arrays, design: Design, progress: Progress | None) -> Dataset:
    if table.remote:  # the arrays are already cut as its parts are
        from fitline.data.cluster import remote_dataset

        return remote_dataset(table, design)
    return TableDataset(design=design, table=table, slots=Slots.of(*arrays), progress=progress)


def _target(y: Any, taken: Collection[str]) -> Column:
    name = getattr(y, "name", None)
    own = isinstance(name, str) and name and name == label(name, taken)
    return Column(str(name) if own else label("y", taken), "number")


def _with_roles(design: Design, arrays: Arrays, taken: Collection[str]) -> Design:
    """The design with a role for the weights and the clusters, if they came as arrays."""
    _y, weights, clusters = arrays
    if weights is not None and (not design.weights or design.weights.name in taken):
        name = label("weights", [*taken, design.target.name])
        design = replace(design, weights=Column(name, "number"))
    if clusters is not None:
        name = label("clusters", [*taken, design.target.name])
        design = replace(design, clusters=Column(name, "category"))
    if is_two_way(clusters):
        name = label("clusters 2", [*taken, design.target.name])
        design = replace(design, second_clusters=Column(name, "category"))
    return design


def _column_names(frame: Any) -> tuple[str, ...]:
    """With y beside it, all of a frame's columns are features, so none may be renamed."""
    names = getattr(
        frame, "column_names", getattr(frame, "columns", frame if isinstance(frame, dict) else ())
    )
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise FitlineError(
            _("X has more than one column named {names}. Give each its own name.").format(
                names=listing(repeated)
            )
        )
    return tuple(map(str, names))


def _plain_floats(frame: Any, names: tuple[str, ...]) -> tuple[Any, tuple[Column, ...]] | None:
    """A large X of plain floats as a matrix and its columns. That is several times as fast."""
    if (x := float_matrix(frame)) is None:
        return None
    head = _open(frame.head(HEAD_ROWS), (None, None, None), Settings(features=names), None)
    columns = tuple(column for name, column in head.columns.items() if name not in head.index)
    numbers = tuple(column.name for column in columns if column.kind == "number")
    return (x, columns) if numbers == names else None
