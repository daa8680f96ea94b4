"""What each original column is worth, in the target's own unit, whatever terms it became.

Everything here asks the model for predictions of made-up rows, so it suits any model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import MISSING, POOLED, is_missing
from fitline.design.column_map import level_label
from fitline.design.encoding import cut
from fitline.design.sketch import MAX_COLUMNS, SHARES
from fitline.errors import FitlineError
from fitline.formatting import amount, figure
from fitline.io.batch import Batch, Levels, date_text
from fitline.messages import _
from fitline.model.feature import missing_rows
from fitline.model.prediction import encoded
from fitline.model.term_rows import TermRows
from fitline.vocabulary import named_coordinates

if TYPE_CHECKING:
    from fitline.model.model import Model

Value = float | str  # a number, a date in years, or a level's key; NaN or "" if missing
Row = dict[str, Value]
Attribute = tuple[str, ...]  # one column, or the two of a location
MAX_LEVELS = 200  # of a category, only the commonest are tried: the rest hold few rows
MAP_STEPS = 12  # places tried along each side of a map
MIDDLE_THIRD = 1 / 6  # how far it reaches on either side of the median, as a share of the rows
MIN_CHANCE = 0.05  # a less likely level, such as one postcode of hundreds, is never assumed


@dataclass(frozen=True, eq=False)
class Effect:
    """What moving one attribute does to the prediction for an otherwise typical row."""

    columns: Attribute
    start: Row  # the 10th percentile, or the lowest of the common levels or places
    end: Row  # the 90th, or the highest
    change: float  # from `start` to `end`, in the target's unit
    per_unit: float | None  # for a number: the change for each unit, or year, along the way
    spread: float  # the effect's standard deviation over the data, on the fitted scale


def attributes(model: "Model") -> list[Attribute]:
    """The model's columns, with latitude and longitude as one."""
    pair = coordinates(model)
    return list(dict.fromkeys(pair if name in pair else (name,) for name in model.features))


def coordinates(model: "Model") -> Attribute:
    """The north and east columns, or nothing."""
    for factor in model.design.factors:
        if factor.function == "bumps":
            return factor.columns
    return named_coordinates(name for name in model.features if is_ordered(model, (name,)))


def title(attribute: Attribute) -> str:
    return _("Location") if len(attribute) > 1 else attribute[0]


def shown(model: "Model", attribute: Attribute, row: Mapping[str, Value]) -> str:
    """The row's value of an attribute, as a person reads it."""
    return ", ".join(_shown(model, name, row[name]) for name in attribute)


def plain(model: "Model", name: str, value: Value) -> Value | None:
    """A value for JSON or a form: a number, an ISO date, a level as the data spells it, or None."""
    if isinstance(value, str):
        return level_label(model.column_stats, name, value) if value != MISSING else None
    if not np.isfinite(value):
        return None
    return date_text(value) if model.features[name].column.kind == "date" else value


def typical_row(model: "Model") -> Row:
    """Each number's median (its mean, if fitted on arrays), and a middling level and place.

    The commonest of seventy postcodes, or the middle of a map, may well be among the dearest.
    """
    row: Row = {
        name: _median(model, name) if is_ordered(model, (name,)) else _levels(model, name)[0][0]
        for name in model.features
    }
    row |= dict.fromkeys(model.design.clocks, np.nan)  # no season in particular
    unordered = [attribute for attribute in attributes(model) if not is_ordered(model, attribute)]
    for sweep in _sweeps(model, row, unordered).values():
        row |= sweep.values[_middling(sweep.scores, sweep.shares)]
    return row


def assumed(model: "Model", row: Row) -> Row:
    """The values that a prediction assumes for the row's missing ones, by column.

    For a category it is the likeliest level, while the prediction weighs each level by its chance.
    It stays missing if no level is likely.
    """
    return assumed_for_each(model, [row])[0]


def assumed_for_each(model: "Model", rows: Sequence[Row]) -> list[Row]:
    imputer, batch = model.imputing_design.imputer, batch_of(model, rows)
    found: list[Row] = [{} for _row in rows]
    if not imputer or not (completion := imputer.complete(batch)):
        return found
    for name in filter(completion.missing.__contains__, model.features):
        category = None if name in model.design.measured else imputer.named.get(name)
        for at in np.flatnonzero(is_missing(batch, name)[completion.rows]):
            index = completion.rows[at]
            if not category:
                found[index][name] = float(completion.batch.numbers[name][index])
                continue
            if completion.missing[name][at]:
                chances = completion.chances(name, at)
                key = category.keys[np.argmax(chances)]
                key = key if chances.max() >= MIN_CHANCE and key != POOLED else MISSING
            else:  # another column settled it
                key = category.keys[category.indices(completion.batch.take(np.array([index])))[0]]
            found[index][name] = float(key or "nan") if name in batch.numbers else key
    return found


def is_ordered(model: "Model", attribute: Attribute) -> bool:
    """Whether this is one number or date that the model uses as such."""
    feature = model.features[attribute[0]]
    return len(attribute) == 1 and feature.low is not None and not feature.levels


def mostly_missing(model: "Model", name: str) -> bool:
    """Whether over half of the fitted rows lacked this column."""
    return 2 * missing_rows(model, name) > model.goodness.count


def _middling(scores: Floats, shares: Floats) -> int:
    """The index of the commonest value among those whose scores are in the middle third."""
    order = np.argsort(scores, kind="stable")
    ordered = shares[order] / shares.sum()
    away = np.abs(np.cumsum(ordered) - ordered / 2 - 0.5)
    return int(order[np.lexsort((away, -ordered, away - ordered / 2 > MIDDLE_THIRD))[0]])


def quantiles(model: "Model", name: str) -> Floats:
    """A number's quantiles in steps of 2.5%; made up from its range and mean if none were kept."""
    extent, sketch = model.column_stats.extents[name], model.column_stats.sketch
    if sketch and len(kept := sketch.quantiles.get(name, ())) == len(SHARES):
        return np.array([extent.low, *kept[1:-1], extent.high])
    return np.interp(SHARES, [0, 0.5, 1], [extent.low, extent.mean, extent.high])


def batch_of(model: "Model", rows: Sequence[Row], names: Sequence[str] = ()) -> Batch:
    """Rows as a batch, which `model.predict` and `model.predict_interval` take."""
    batch = Batch(0, len(rows))
    kinds = {column.name: column.kind for column in model.design.columns}
    for name in names or kinds:
        values = [row[name] for row in rows]
        if kinds[name] in ("number", "date"):
            batch.numbers[name] = np.array(values, float)
        else:
            keys = [str(key) for key in dict.fromkeys(values) if key != MISSING]
            indices = dict[Value, int](zip(keys, range(len(keys)), strict=True))
            codes = np.array([indices.get(value, -1) for value in values], np.int32)
            batch.levels[name] = Levels(codes, keys, keys)
    return batch


def row_of(model: "Model", batch: Batch, index: int) -> Row:
    """One row of a batch, as `batch_of` takes it."""
    row: Row = {}
    for name in model.features:
        if name in batch.levels:
            codes, keys, _labels = batch.levels[name]
            row[name] = keys[codes[index]] if codes[index] >= 0 else MISSING
        else:
            row[name] = float(batch.numbers[name][index])
    return row


def scores(model: "Model", batch: Batch) -> Floats:
    """Predictions on the fitted scale, where effects add up; NaN where there is none."""
    parts = []
    for run in cut(model.design, batch):
        block, invalid = encoded(model, run)
        parts.append(TermRows(model, block).fitted())
        for rows in invalid.values():
            parts[-1][rows] = np.nan
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Sweep:
    """An attribute's values over the data, and the fitted-scale prediction at each."""

    values: list[Row]  # a number's run in order from its least to its greatest
    shares: Floats  # of the rows that are near each value
    scores: Floats

    @property
    def spread(self) -> float:
        known = np.isfinite(self.scores) & (self.shares > 0)
        scores, shares = self.scores[known], self.shares[known]
        return float(np.sqrt(np.cov(scores, aweights=shares, ddof=0))) if known.any() else 0.0


def sweeps(model: "Model") -> dict[Attribute, Sweep]:
    """Vary each attribute in turn over its values, with all the others held typical."""
    check_width(model)
    return _sweeps(model, typical_row(model), attributes(model))


def _sweeps(model: "Model", base: Row, swept: list[Attribute]) -> dict[Attribute, Sweep]:
    if not swept:
        return {}
    grids = {attribute: _grid(model, attribute) for attribute in swept}
    rows = [base | values for grid, _shares in grids.values() for values in grid]
    ends = np.cumsum([len(grid) for grid, _shares in grids.values()], dtype=int)
    parts = np.split(scores(model, batch_of(model, rows)), ends[:-1])
    return {a: Sweep(*grid, part) for (a, grid), part in zip(grids.items(), parts, strict=True)}


def effects(model: "Model") -> list[Effect]:
    """Each attribute's worth, starting with the one that moves predictions most."""
    found = [_effect(model, attribute, sweep) for attribute, sweep in sweeps(model).items()]
    return sorted(found, key=lambda effect: (-effect.spread, -abs(effect.change), effect.columns))


def effects_table(model: "Model", most: int | None = None) -> list[list[str]]:
    """A heading row, then a row for each of the `most` strongest attributes."""
    found = effects(model)
    worth = _("Change in {target}").format(target=model.target)
    rows = [[_("Column, others typical"), _("From"), _("To"), worth, _("Per unit")]]
    for effect in found[:most]:
        ends = [shown(model, effect.columns, row) for row in (effect.start, effect.end)]
        per_unit = "" if effect.per_unit is None else signed(effect.per_unit)
        change = money(model, effect.change, signed=True)
        rows.append([title(effect.columns), *ends, change, per_unit])
    if more := len(found) - len(rows) + 1:
        rows.append([_("… {count:,} more").format(count=more), "", "", "", ""])
    return rows


def effects_record(model: "Model") -> list[dict[str, Any]]:
    """The effects as JSON data."""
    return [
        {
            "columns": list(effect.columns),
            "from": [plain(model, name, effect.start[name]) for name in effect.columns],
            "to": [plain(model, name, effect.end[name]) for name in effect.columns],
            "change": effect.change,
            "per_unit": effect.per_unit,
        }
        for effect in effects(model)
    ]


def signed(value: float) -> str:
    return ("+" if value > 0 else "") + amount(value)


def decimals(model: "Model") -> int:
    """The decimal places at which amounts of the target are shown, so that columns line up."""
    extent = model.column_stats.extents[model.target]
    size = max(abs(extent.mean), (extent.high - extent.low) / 100) or 1
    return 0 if size >= 1e4 else 2 if size >= 10 else 3 - int(np.floor(np.log10(size)))


def money(model: "Model", value: float, signed: bool = False) -> str:
    """An amount of the target as text, with the same decimals as every other such amount."""
    digits = decimals(model)
    value = round(value, digits) + 0.0
    return f"{value:{'+' if signed and value else ''},.{digits}f}"


def has_effects(model: "Model") -> bool:
    """Whether the model has few enough columns for each to be varied in turn."""
    return len(model.design.columns) <= MAX_COLUMNS


def check_width(model: "Model") -> None:
    if not has_effects(model):
        raise FitlineError(
            _(
                "The model has {count:,} columns, and the limit for effects by column is {most}. "
                "Fit it with fewer features."
            ).format(count=len(model.design.columns), most=MAX_COLUMNS)
        )


def _shown(model: "Model", name: str, value: Value) -> str:
    if (known := plain(model, name, value)) is None:
        return _("unknown")
    return known if isinstance(known, str) else figure(known, 6).replace(",", "")


def _median(model: "Model", name: str) -> float:
    middle = float(quantiles(model, name)[len(SHARES) // 2])
    return np.nan if mostly_missing(model, name) else middle


def _levels(model: "Model", name: str) -> tuple[list[Value], Floats]:
    """The commonest levels and their shares. Missing is one, unless it is filled from others."""
    counts, imputer = model.column_stats.counts.get(name, {}), model.design.imputer
    if rare := model.column_stats.pooled_rows(name):
        counts = counts | {POOLED: rare}
    if imputer and any(c.name == name and c.blended for c in imputer.categories):
        counts = {key: count for key, count in counts.items() if key != MISSING}
    counts = counts or {MISSING: 1}
    keys = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_LEVELS]
    shares = np.array([counts[key] for key in keys], float)
    numeric = model.features[name].column.kind in ("number", "date")
    return [float(key or "nan") if numeric else key for key in keys], shares / shares.sum()


def _grid(model: "Model", attribute: Attribute) -> tuple[list[Row], Floats]:
    """The values at which to try an attribute, and the share of the rows that is near each."""
    name = attribute[0]
    if len(attribute) > 1:
        steps = np.linspace(2, len(SHARES) - 3, MAP_STEPS).astype(int)
        north, east = (quantiles(model, axis)[steps].tolist() for axis in attribute)
        places: list[Row] = [{name: a, attribute[1]: b} for a in north for b in east]
        return places, np.full(len(places), 1 / len(places))
    if not is_ordered(model, attribute):
        levels, shares = _levels(model, name)
        return [{name: level} for level in levels], shares
    shares = np.full(len(SHARES), 1 / (len(SHARES) - 2))
    shares[[0, -1]] = 0  # the extremes may be typos
    return [{name: value} for value in quantiles(model, name).tolist()], shares


def _effect(model: "Model", attribute: Attribute, sweep: Sweep) -> Effect:
    name, values = attribute[0], sweep.values
    is_code = name in model.traits.codes  # such as a block, whose order is a map's
    if ordered := is_ordered(model, attribute) and not is_code:
        # The 10th and 90th percentiles; where those are equal, wider ones.
        ends = [4, -5] if values[4] != values[-5] else [1, -2]
        ends = ends if values[ends[0]] != values[ends[1]] else [0, -1]
    else:
        order = np.argsort(sweep.scores, kind="stable")
        indices = np.searchsorted(np.cumsum(sweep.shares[order]), [0.1, 0.9])
        ends = order[indices if np.ptp(sweep.scores[order[indices]]) else [0, -1]].tolist()
    start, end = (values[index] for index in ends)
    change = float(np.nan_to_num(np.diff(model.design.restore(sweep.scores[ends]))[0]))
    width = float(end[name]) - float(start[name]) if ordered else 0
    return Effect(attribute, start, end, change, change / width if width else None, sweep.spread)
