"""The arrays behind the surface, contour and descent pictures, for any drawing library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats, Integers, Mask
from fitline.errors import FitlineError, listing
from fitline.formatting import axis_label
from fitline.io.batch import Batch
from fitline.messages import _
from fitline.model.contrasts import model_matrix
from fitline.model.descent import DescentDetails
from fitline.model.effects import has_effects, scores
from fitline.model.model import Model
from fitline.plots.holding import Holding, chosen, known_names
from fitline.plots.sample import sample_for
from fitline.spelling import Option

PLANE_ROWS = 1_500
PLANE_GRID, LOSS_GRID, LINE_GRID = 25, 81, 60
CONTOURS = 12
VISIBLE_SHARE = 0.998  # of a descent's path; the rest is about a pixel long


@dataclass(frozen=True, eq=False)
class Plane:
    """The fit over two features, in the data's own units."""

    names: tuple[str, str]
    labels: tuple[str, str, str]  # of the x, y and z axes
    x: Floats  # (n,) the rows
    y: Floats
    actual: Floats  # adjusted to typical values of any other features
    predicted: Floats
    test: Mask
    grid_x: Floats  # (a,)
    grid_y: Floats  # (b,)
    grid_z: Floats  # (b, a)
    caption: str


@dataclass(frozen=True, eq=False)
class Landscape:
    """The loss over two scaled weights, and the way that the descent took."""

    labels: tuple[str, str]
    grid_x: Floats  # (a,)
    grid_y: Floats  # (b,)
    loss: Floats  # (b, a)
    levels: Floats  # contour heights that give evenly spaced rings
    steps: Integers  # (k,)
    path_x: Floats  # (k,) a diverging path leaves the grid
    path_y: Floats
    losses: Floats  # (k,)
    optimum: tuple[float, float]
    caption: str


@dataclass(frozen=True, eq=False)
class Film:
    """The fitted line along one feature, at some of the steps of a descent."""

    name: str
    labels: tuple[str, str]
    x: Floats  # (n,) the training rows
    y: Floats  # adjusted to typical values of any other features
    grid: Floats  # (a,)
    lines: Floats  # (frames, a)
    frames: Integers  # (frames,) places in the landscape's steps, path and losses
    landscape: Landscape
    caption: str


def plane(
    model: Model, data: Any, y: Any = None, *, features: Sequence[str] | None = None
) -> Plane:
    """Over the two named features, or else the two strongest that are numbers."""
    sample = sample_for(model, data, y, influence=False).thinned(PLANE_ROWS)
    holding, names = Holding(model, sample), _numbers(model, features)
    if len(names) != 2:
        raise FitlineError(
            _(
                "A surface needs two numeric features, and has {count}. "
                "Name two, or draw the 'fit' picture."
            ).format(count=len(names))
        )
    first, second = (sample.batch.numbers[name] for name in names)
    known = ~np.isnan(first + second)
    across, along = _grid(first, PLANE_GRID), _grid(second, PLANE_GRID)
    mesh = dict(zip(names, map(np.ravel, np.meshgrid(across, along)), strict=True))
    heights, predicted = (
        model.design.restore(scores(model, holding.rows(varied)))
        for varied in (Batch(0, PLANE_GRID**2, mesh), sample.batch.select(names))
    )
    x_label, y_label = (axis_label(model.features[name].column) for name in names)
    return Plane(
        (names[0], names[1]),
        (x_label, y_label, axis_label(model.design.target)),
        x=first[known],
        y=second[known],
        actual=holding.adjusted(names)[known],
        predicted=predicted[known],
        test=sample.test[known],
        grid_x=across,
        grid_y=along,
        grid_z=heights.reshape(PLANE_GRID, PLANE_GRID),
        caption=caption(holding, names, known),
    )


def landscape(model: Model, terms: Sequence[str] | None = None) -> Landscape:
    """Over two terms' weights, or one term's and the bias. The others stay at their optimum."""
    run = descent_of(model)
    if run.hessian is None:
        raise FitlineError(
            _("This model has too many terms for a map of its loss. Draw 'loss' or 'weights'.")
        )
    pair = _pair(model, run, terms)
    path, best = run.weights[:, pair], run.optimum[pair]
    seen = np.vstack([path[run.losses <= run.losses[0]], best])
    diverged = not run.losses[-1] <= run.losses[0]
    low, high = seen.min(axis=0), seen.max(axis=0)
    curvature = run.hessian[np.ix_(pair, pair)]
    # Each axis spans at least a share of the ring through the start, so that rings stay rings.
    start, bends = path[0] - best, curvature.diagonal()
    ring = np.sqrt(abs(start @ curvature @ start) / 2 / np.where(bends > 0, bends, np.inf))
    reach = np.maximum(high - low, ring)
    reach = np.where(reach > 0, reach, 1) * (2.5 if diverged else 0.85)
    across, along = np.linspace((low + high) / 2 - reach, (low + high) / 2 + reach, LOSS_GRID).T
    away = np.stack(np.meshgrid(across, along), axis=-1) - best
    excess = np.vecdot(away @ curvature, away) / 2
    names = [
        _("Bias b"),
        *(_("Weight of {term}").format(term=term) for term in model.column_map.terms),
    ]
    notes = [scale_note(run)]
    if len(model.column_map.terms) + run.intercept > 2:
        notes.append(_("The contours hold the other weights at their optimum; the path does not."))
    return Landscape(
        (names[pair[0]], names[pair[1]]),
        across,
        along,
        run.optimal_loss + excess,
        run.optimal_loss + (excess.max() or 1) * np.linspace(0, 1, CONTOURS + 1) ** 2.5,
        np.array(run.steps),
        path[:, 0],
        path[:, 1],
        run.losses,
        (float(best[0]), float(best[1])),
        " ".join(notes),
    )


def film(
    model: Model,
    data: Any,
    y: Any = None,
    *,
    features: Sequence[str] | None = None,
    frames: int = 50,
) -> Film:
    """The line is along the first of `features`; the landscape is over their weights."""
    run = descent_of(model)
    sample = sample_for(model, data, y, influence=False).thinned(PLANE_ROWS)
    holding, names = Holding(model, sample), _numbers(model, features)
    if not names:
        raise FitlineError(_("A moving line needs a numeric feature. Draw 'contour' or 'loss'."))
    name, values = names[0], sample.batch.numbers[names[0]]
    shown = ~np.isnan(values) & ~sample.test
    grid, picks = _grid(values, LINE_GRID), _frames(run, frames)
    intercepts, coef = run.in_data_units(run.weights[picks])
    with np.errstate(all="ignore"):
        rows = model_matrix(model, holding.rows(Batch(0, len(grid), {name: grid})))
        lines = rows[:, 1:] @ coef.T + intercepts
    return Film(
        name,
        (axis_label(model.features[name].column), axis_label(model.design.target)),
        values[shown],
        holding.adjusted([name])[shown],
        grid,
        model.design.restore(lines.T),
        picks,
        landscape(model, names if set(names) <= set(model.column_map.terms) else None),
        caption(holding, [name], ~np.isnan(values))
        + (" " + _("Test rows are not drawn.") if sample.test.any() else ""),
    )


def descent_of(model: Model) -> DescentDetails:
    if not (run := DescentDetails.of(model)):
        raise FitlineError(
            _(
                "This picture follows gradient descent, and the model was not fitted that "
                "way. Fit it with {gd}, or draw one of: {kinds}."
            ),
            kinds=listing(suitable(model), 12),
            gd=Option("method", "gd"),
        )
    return run


def suitable(model: Model) -> list[str]:
    """The kinds of picture that this model has."""
    conditions = {
        "correlation": any(c.kind in ("number", "date") for c in model.design.columns),
        "pairs": model.features,
        "fit": model.features and has_effects(model),
        "surface": len(model.design.measured) > 1 and has_effects(model),
        "residuals": True,
        "coefficients": model.features,
    }
    general = [kind for kind, holds in conditions.items() if holds]
    return general + [kind for part in reversed(model.parts) for kind in part.pictures(model)]


def scale_note(run: DescentDetails) -> str:
    return {
        "standard": _("Weights and loss are those of the standardised columns."),
        "minmax": _("Weights and loss are those of the columns scaled by their range."),
        "none": _("Weights and loss are in the data's own units."),
    }[run.scale]


def caption(holding: Holding, names: Sequence[str], known: Mask | None = None) -> str:
    """Which rows are drawn, and what was done about the features that are not."""
    notes = [holding.sample.caption()]
    if known is not None and not known.all():
        notes.append(_("Rows with a gap in a drawn feature are not shown."))
    if len(names) < len(holding.model.features):
        notes.append(_("The other features are held typical, and each point is adjusted to match."))
    return " ".join(notes)


def _numbers(model: Model, features: Sequence[str] | None) -> list[str]:
    """The named features, which must be numbers, or else the two strongest that are."""
    names = chosen(model, features, 2, numeric=True)
    if words := [name for name in names if name not in model.design.measured]:
        raise FitlineError(
            _("{name!r} is a category, and this picture needs numbers: {names}.").format(
                name=words[0], names=listing(sorted(model.design.measured)) or "–"
            )
        )
    return names


def _grid(values: Floats, size: int) -> Floats:
    low, high = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
    return np.linspace(low, high, size)


def _pair(model: Model, run: DescentDetails, terms: Sequence[str] | None) -> list[int]:
    """Places among the weights, whose first is the bias."""
    if terms:
        pair = [
            1 + model.column_map.terms.index(term)
            for term in known_names(terms, model.column_map.terms)
        ]
    else:
        pair = sorted((1 + np.argsort(-np.abs(run.optimum[1:]))[:2]).tolist())
    if len(pair) == 1:
        pair += (
            [0]
            if run.intercept
            else [p for p in (1, 2)[: len(model.column_map.terms)] if p != pair[0]][:1]
        )
    if len(pair) != 2:
        raise FitlineError(
            _("A map of the loss needs exactly two weights. Name two terms, or draw 'loss'.")
        )
    return pair


def _frames(run: DescentDetails, count: int) -> Integers:
    """Places among the recorded steps, spaced by how far the weights move. The last is the end."""
    if not 2 <= count <= 500:
        raise FitlineError(_("An animation takes from 2 to 500 frames."))
    strides = np.linalg.norm(np.diff(run.weights, axis=0), axis=1)
    # The ever longer strides of a diverging run would otherwise take every frame.
    travelled = np.append(0, np.minimum(strides, strides[:1] * np.diff(run.steps)).cumsum())
    wanted = np.searchsorted(travelled, np.linspace(0, VISIBLE_SHARE * travelled[-1], count))
    moving = wanted[-1] + 1
    order = np.arange(min(count, moving))  # no step is shown twice
    picks = np.minimum(np.maximum.accumulate(wanted[order] - order), moving - len(order)) + order
    return np.union1d([0, len(run.steps) - 1], picks[:-1])
