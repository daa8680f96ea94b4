"""Finding coordinates among the columns, and the map of the target that is built on them."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fitline.arrays import Floats
from fitline.auto.terms import Candidate, NumericColumn
from fitline.design.coordinates import east_stretch
from fitline.design.design import Factor, Term
from fitline.io.batch import Batch
from fitline.vocabulary import EAST, NORTH, named_coordinates, says

MIN_PLACES = 10  # fewer make no map
K_MEANS_STEPS = 3  # the centres need only be spread as the rows are
NEIGHBOUR_RANGE = 0.05  # of a code's range: blocks this far apart have little in common


def coordinates(known: Mapping[str, NumericColumn]) -> tuple[str, ...]:
    """The north and east columns: by name, else neighbours whose values look the part."""
    varied = [n.name for n in known.values() if not n.is_date and n.distinct >= MIN_PLACES]
    if pair := named_coordinates(varied):
        return pair
    for first, second in pairwise(known):
        if {first, second} <= set(varied) and _look_like_a_map(known[first], known[second]):
            named = says(first, EAST) or says(second, NORTH)
            swapped = named or abs(np.median(known[first].known)) > 90
            return (second, first) if swapped else (first, second)
    return ()


def surface(pair: tuple[str, ...], batch: Batch, most: int) -> list[Candidate]:
    """Peaks at up to `most` centres, which lie closest where rows are densest.

    With the peaks' values at each other's centres as the prior precision, this is kriging with an
    exponential covariance: one term holds both regional and very local differences.
    """
    if not (params := _layout(pair, batch, most)):
        return []
    bumps = Factor("bumps", pair, params)
    return [Candidate(Term((bumps,)), "location", _covariance(params, 2))]


def over_the_map(
    pair: tuple[str, ...], batch: Batch, most: int, factors: Mapping[Factor, str]
) -> list[Candidate]:
    """For each factor, given with its family, a slope that changes smoothly from zone to zone."""
    if not (params := _layout(pair, batch, most)):
        return []
    zones = Factor("zones", pair, params)
    precision = np.asarray(np.linalg.inv(_covariance(params, 2)), float)
    return [Candidate(Term((zones, f)), family, precision) for f, family in factors.items()]


def neighbours(code: NumericColumn, most: int) -> Candidate:
    """A map along a code with many values: blocks with near numbers lie near each other."""
    distinct = np.unique(code.known)
    centres = np.unique(np.quantile(distinct, np.linspace(0, 1, most), method="nearest"))
    unit = float(np.ptp(np.quantile(distinct, [0.1, 0.9]))) * NEIGHBOUR_RANGE
    params = (unit, *centres.tolist())
    bumps = Factor("neighbours", (code.name,), params)
    return Candidate(Term((bumps,)), "neighbours", _covariance(params, 1))


def _layout(pair: tuple[str, ...], batch: Batch, most: int) -> tuple[float, ...]:
    """Each axis's unit of distance, then the centres. Nothing if there are too few places."""
    if not pair:
        return ()
    points = np.column_stack([batch.numbers[name] for name in pair])
    points = points[np.isfinite(points).all(axis=1)]
    if len(np.unique(points, axis=0)) < MIN_PLACES:
        return ()
    middle = np.median(points, axis=0)
    stretch = np.array([1, east_stretch(middle[0])])
    distances = np.hypot(*((points - middle) * stretch).T)
    units = np.median(distances[distances > 0]) / stretch
    digits = 4 - int(np.floor(np.log10(units[0])))
    centres = np.unique((_centres(points / units, most) * units).round(digits), axis=0)
    return (*units.tolist(), *centres.ravel().tolist())


def _covariance(params: tuple[float, ...], axes: int) -> Floats:
    """exp(−distance) between each two centres."""
    centres = np.reshape(params[axes:], (-1, axes)) / params[:axes]
    covariance: Floats = np.exp(-cdist(centres, centres)) + 1e-6 * np.eye(len(centres))
    return covariance


def _look_like_a_map(first: NumericColumn, second: NumericColumn) -> bool:
    """Degrees or grid metres: fine-grained, far from zero for their spread, and alike in spread."""
    low, high = np.transpose([np.quantile(n.known, [0.05, 0.95]) for n in (first, second)])
    sizes, spans = np.sort(np.abs(low + high) / 2), high - low
    if not spans.max() < min(5 * spans.min(), sizes[1] / 4, sizes[0] / 2):
        return False
    fine = all(np.mean(np.abs(n.known - n.known.round(1)) > 1e-9) > 0.5 for n in (first, second))
    degrees = fine and sizes[0] <= 90 and sizes[1] <= 180 and spans.max() < 15
    return bool(degrees or 1e4 < sizes[0] <= sizes[1] < 2e7)


def _centres(points: Floats, most: int) -> Floats:
    """Every place, or a few steps of k-means among them."""
    places = np.unique(points, axis=0)
    if len(places) <= most:
        return places
    centres: Floats = places[np.random.default_rng(0).permutation(len(places))[:most]]
    for _step in range(K_MEANS_STEPS):
        nearest = KDTree(centres).query(places)[1]
        counts = np.bincount(nearest)
        sums = np.column_stack([np.bincount(nearest, axis) for axis in places.T])
        centres = sums[counts > 0] / counts[counts > 0, None]
    return centres
