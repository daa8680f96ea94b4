"""The functions that automatic fitting builds its terms from."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function


def _floored_log(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """log(x + shift), held at a floor so that no new row can fall outside its domain."""
    shift, floor = params
    values: Floats = np.log(np.maximum(columns[0], floor) + shift)
    return values


def _log_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    return [f"log({names[0]} + {params[0]:.15g})" if params[0] else f"log({names[0]})"]


def _ramps(columns: Sequence[Floats], knots: Sequence[float]) -> Floats:
    """A column for each pair of neighbouring knots, which rises from 0 to 1 between them."""
    at = np.array(knots)[:, None]
    values: Floats = (columns[0] - at[:-1]) / np.diff(at, axis=0)
    return values.clip(0, 1, out=values).T


def _ramp_names(names: Sequence[str], knots: Sequence[float]) -> list[str]:
    return [f"ramp({names[0]}, {low:.15g}, {high:.15g})" for low, high in pairwise(knots)]


def _rank(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """A bounded score, given at knots (the first half of `params`). A gap scores zero."""
    half = len(params) // 2
    values: Floats = np.interp(columns[0], params[:half], params[half:])
    values[np.isnan(values)] = 0
    return values


def _bumps(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """exp(−distance) to each centre. `params`: each axis's unit of distance, then the centres."""
    from scipy.spatial.distance import cdist

    units, centres = params[:2], np.reshape(params[2:], (-1, 2))
    values: Floats = cdist(centres / units, np.column_stack(columns) / units)
    return np.exp(np.negative(values, out=values), out=values).T


def _bump_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    centres = zip(params[2::2], params[3::2], strict=True)
    return [f"near({names[0]}={a:.10g}, {names[1]}={b:.10g})" for a, b in centres]


SHAPES: dict[str, Function] = {
    "floored_log": Function(_floored_log, _log_names),
    "ramps": Function(_ramps, _ramp_names),
    "rank": Function(_rank, lambda names, _: [f"rank({names[0]})"]),
    "bumps": Function(_bumps, _bump_names),
}
