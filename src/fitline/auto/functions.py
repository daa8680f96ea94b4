"""The functions that automatic fitting builds its terms from."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from fitline.arrays import Floats
from fitline.design.function import Function
from fitline.io.batch import date_text

ZONE_CORE = 0.15  # within this many units of its centre, a zone's weight is nearly flat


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
    return np.nan_to_num(np.interp(columns[0], params[:half], params[half:]), copy=False)


def _distances(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """(centres, rows). `params`: each axis's unit of distance, then the centres."""
    from scipy.spatial.distance import cdist

    axes = len(columns)
    units, centres = params[:axes], np.reshape(params[axes:], (-1, axes))
    distances: Floats = cdist(centres / units, np.column_stack(columns) / units)
    return distances


def _bumps(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """exp(−distance) to each centre."""
    values = _distances(columns, params)
    return np.exp(np.negative(values, out=values), out=values).T


def _zones(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """A row's share in each centre: they add up to 1, and are equal if its place is unknown."""
    weights = np.nan_to_num(
        (_distances(columns, params).clip(max=1e6) ** 2 + ZONE_CORE**2) ** -2, nan=1
    )
    shares: Floats = (weights / weights.sum(axis=0)).T
    return shares


def _centre_names(word: str, names: Sequence[str], params: Sequence[float]) -> list[str]:
    centres = np.reshape(params[len(names) :], (-1, len(names))).tolist()
    places = (zip(names, centre, strict=True) for centre in centres)
    return [f"{word}({', '.join(f'{n}={at:.10g}' for n, at in place)})" for place in places]


def _damped(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """The date itself from `first` to `last`. Beyond them its slope falls by e every `years`."""
    first, last, years = params
    inside = columns[0].clip(first, last)
    beyond = columns[0] - inside
    values: Floats = inside - np.sign(beyond) * years * np.expm1(-np.abs(beyond) / years)
    return values


def _index(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """Ramps between the knots, and the damped time since the last. `params`: years, then knots."""
    years, *knots = params
    after = _damped([np.maximum(columns[0] - knots[-1], 0)], (0, 0, years))
    return np.column_stack([_ramps(columns, knots), after])


def _index_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    steps = [f"index({names[0]}, {date_text(a)}, {date_text(b)})" for a, b in pairwise(params[1:])]
    return [*steps, f"index({names[0]}, after {date_text(params[-1])})"]


def _stretch(columns: Sequence[Floats], params: Sequence[float]) -> Floats:
    """From −1 at `first` to 1 at `last`, and damped after that. A gap scores zero."""
    first, last, years = params
    dates = _damped([columns[0].clip(first)], params) if years else columns[0].clip(first, last)
    return np.nan_to_num((2 * dates - first - last) / (last - first))


def _stretch_names(names: Sequence[str], params: Sequence[float]) -> list[str]:
    return [f"trend({names[0]}, {date_text(params[0])}, {date_text(params[1])})"]


FUNCTIONS: dict[str, Function] = {
    "floored_log": Function(_floored_log, _log_names),
    "ramps": Function(_ramps, _ramp_names),
    "rank": Function(_rank, lambda names, _: [f"rank({names[0]})"]),
    "bumps": Function(_bumps, partial(_centre_names, "near")),
    "neighbours": Function(_bumps, partial(_centre_names, "near")),  # along a code, such as a block
    "zones": Function(_zones, partial(_centre_names, "zone")),
    "damped": Function(_damped, lambda names, _: [f"trend({names[0]})"]),
    "index": Function(_index, _index_names),
    "stretch": Function(_stretch, _stretch_names),
}
