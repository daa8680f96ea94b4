"""Pictures in three dimensions."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from fitline.arrays import Floats
from fitline.drawing.sheet import Sheet
from fitline.drawing.style import LINE, MUTED, dots, draw_rows, name_axis, number_ticks, short
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.model import Model
from fitline.options import choice
from fitline.plots.scenes import plane

Style = Literal["surface", "wireframe", "scatter"]
ELEVATION, AZIMUTH = 22.0, -125.0
COLOURS, MESH, MAX_POINTS, MAX_STEMS = "viridis", 41, 250_000, 300


def surface(
    model: Model,
    data: Any,
    y: Any = None,
    *,
    features: Sequence[str] | None = None,
    style: Literal["surface", "wireframe"] = "surface",
    elev: float = ELEVATION,
    azim: float = AZIMUTH,
    ax: Axes | None = None,
) -> Figure:
    """The rows, their predictions and the fit over two features, seen from any angle."""
    style = choice(("surface", "wireframe")).clean("style", style)
    scene = plane(model, data, y, features=features)
    sheet = _sheet(ax, elev, azim)
    panel, (across, along) = sheet.axes[0], np.meshgrid(scene.grid_x, scene.grid_y)
    colours = _mesh(panel, across, along, scene.grid_z, style, alpha=0.5)
    if len(scene.x) <= MAX_STEMS:
        ends = [np.column_stack([scene.x, scene.y, z]) for z in (scene.actual, scene.predicted)]
        panel.add_collection(Line3DCollection(np.stack(ends, axis=1), colors=MUTED, linewidths=0.6))
    solid = {"depthshade": False, "alpha": min(dots(len(scene.x))["alpha"] + 0.2, 1)}
    draw_rows(panel, scene.test, scene.x, scene.y, scene.actual, **solid)
    look: dict[str, Any] = (
        dots(len(scene.x)) | solid | {"marker": "D", "color": LINE, "zorder": 2.5}
    )
    look["s"] *= 0.4
    panel.scatter(scene.x, scene.y, scene.predicted, label=_("Predicted"), **look)
    columns = [*(model.features[name].column for name in scene.names), model.design.target]
    axes, values = (panel.xaxis, panel.yaxis, panel.zaxis), (scene.x, scene.y, scene.actual)
    for axis, column, shown in zip(axes, columns, values, strict=True):
        name_axis(axis, column, shown)
    _finish_space(sheet, colours, _("Predicted {target}").format(target=scene.labels[2]))
    title = _("{target} over {first} and {second}").format(
        target=short(model.target, 22),
        first=short(scene.names[0], 22),
        second=short(scene.names[1], 22),
    )
    return sheet.finish(title, scene.caption)


def xyz(
    x: Any,
    y: Any,
    z: Any | Callable[[Floats, Floats], Any],
    *,
    style: Style = "surface",
    labels: tuple[str, str, str] = ("x", "y", "z"),
    title: str = "",
    elev: float = ELEVATION,
    azim: float = AZIMUTH,
    ax: Axes | None = None,
) -> Figure:
    """Any function or any points, as a surface, a wireframe or a scatter.

    xyz((-5, 5), (-5, 5), lambda x, y: np.sin(np.hypot(x, y)))   # ranges, or grid lines
    xyz(xs, ys, zs, style="scatter")                             # points, or a grid's heights
    """
    style = choice(get_args(Style)).clean("style", style)
    x, y, z = _coordinates(x, y, z)
    sheet = _sheet(ax, elev, azim)
    panel = sheet.axes[0]
    if style == "scatter":
        look = dots(z.size) | {"alpha": 0.9, "depthshade": False}
        colours = panel.scatter(x.ravel(), y.ravel(), z.ravel(), c=z.ravel(), cmap=COLOURS, **look)
    elif z.ndim == 2:
        colours = _mesh(panel, x, y, z, style, alpha=1)
    else:
        colours = _triangles(panel, x, y, z, style)
    for axis, label in zip((panel.xaxis, panel.yaxis, panel.zaxis), labels, strict=True):
        axis.set_label_text(short(label, 36))
    _finish_space(sheet, colours, labels[2])
    return sheet.finish(title)


def _coordinates(x: Any, y: Any, z: Any) -> tuple[Floats, Floats, Floats]:
    """Three arrays of one shape: 2-D for a grid, 1-D for loose points."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if callable(z):
        x, y = (np.linspace(v[0], v[1], MESH) if v.shape == (2,) else v for v in (x, y))
    gridded = x.ndim == y.ndim == 1 and (callable(z) or np.ndim(z) == 2)
    if (x.size * y.size if gridded else x.size) > MAX_POINTS:
        raise FitlineError(
            _("Up to {most:,} points can be drawn. Give fewer.").format(most=MAX_POINTS)
        )
    if gridded:
        x, y = np.meshgrid(x, y)
    if callable(z):
        try:
            z = z(x, y) + np.zeros(x.shape)
        except (TypeError, ValueError):  # written for one point at a time, as math.sin is
            z = np.vectorize(z, otypes=[float])(x, y)
    z = np.asarray(z, float)
    if not x.shape == y.shape == z.shape or z.ndim not in (1, 2) or not np.isfinite(z).any():
        raise FitlineError(
            _("x, y and z need numbers of one shape, but have {x}, {y} and {z}.").format(
                x=x.shape, y=y.shape, z=z.shape
            )
        )
    return x, y, np.where(np.isfinite(z), z, np.nan)


def _sheet(ax: Axes | None, elev: float, azim: float) -> Sheet:
    if not np.isfinite([elev, azim]).all():
        raise FitlineError(_("The elevation and azimuth are angles in degrees, such as 30."))
    sheet = Sheet(ax, size=(8.8, 5.4), projection="3d")
    panel = sheet.axes[0]
    panel.computed_zorder = False  # by mean depth, a plane would hide all the points or none
    panel.view_init(elev, azim)
    return sheet


def _mesh(ax: Any, x: Floats, y: Floats, z: Floats, style: str, alpha: float) -> Any:
    if style == "surface":
        look = {"cmap": COLOURS, "alpha": alpha, "linewidth": 0, "zorder": 1}
        return ax.plot_surface(x, y, z, norm=_norm(z), antialiased=True, **look)
    points = np.stack([x, y, z], axis=-1)
    down = np.stack([points[:-1], points[1:]], axis=2)[:, :: -(-z.shape[1] // MESH)]
    over = np.stack([points[:, :-1], points[:, 1:]], axis=2)[:: -(-z.shape[0] // MESH)]
    return _wires(ax, np.concatenate([down.reshape(-1, 2, 3), over.reshape(-1, 2, 3)]))


def _triangles(ax: Any, x: Floats, y: Floats, z: Floats, style: str) -> Any:
    from matplotlib.tri import Triangulation

    points = np.column_stack([x, y, z])[np.isfinite(x + y + z)]
    try:
        net = Triangulation(points[:, 0], points[:, 1])
    except (ValueError, RuntimeError) as error:
        raise FitlineError(
            _("A surface needs three points that are not in one line. Use the scatter style.")
        ) from error
    if style == "surface":
        return ax.plot_trisurf(net, points[:, 2], cmap=COLOURS, norm=_norm(z), linewidth=0)
    return _wires(ax, points[net.edges])


def _wires(ax: Any, segments: Floats) -> Any:
    """Lines coloured by height, which Matplotlib's own wireframe cannot be."""
    segments = segments[np.isfinite(segments).all(axis=(1, 2))]
    wires = Line3DCollection(segments, cmap=COLOURS, norm=_norm(segments[..., 2]), linewidths=0.8)
    wires.set(array=segments[..., 2].mean(axis=1), zorder=1)
    ax.add_collection3d(wires)
    return wires


def _norm(heights: Floats) -> Normalize:
    known = heights[np.isfinite(heights)]
    return Normalize(known.min(), known.max()) if known.size else Normalize()


def _finish_space(sheet: Sheet, colours: Any, label: str) -> None:
    panel = sheet.axes[0]
    panel.set_box_aspect((1, 1, 0.75), zoom=0.95)
    panel.zaxis.set_rotate_label(False)
    panel.zaxis.label.set_rotation(90)
    # Matplotlib centres a 3-D label at a fixed distance, however long the ticks beside it are.
    for axis in (panel.xaxis, panel.yaxis, panel.zaxis):
        longest = max(map(len, axis.major.formatter.format_ticks(axis.get_majorticklocs())))
        upright = axis is panel.zaxis
        axis.set_tick_params(pad=(1.2 if upright else 0.4) * max(longest - 3, 0))
        axis.labelpad = (3.2 * longest - 4) if upright else 1.7 * longest
    number_ticks(
        sheet.colour_bar(colours, label, shrink=0.6, aspect=22, pad=0.04, panchor=False).ax.yaxis
    )
