"""What a model says as some features vary and the others are held typical."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.errors import FitlineError, suggestion
from fitline.features.block import GAP, Block
from fitline.features.encoding import cut, levels_of
from fitline.formatting import figure
from fitline.messages import _
from fitline.model.model import Model
from fitline.model.placement import Placement
from fitline.model.prediction import encoded
from fitline.model.spread import t_quantile
from fitline.plots.sample import DRAWN_ROWS, Sample
from fitline.tables.batch import Batch, Levels
from fitline.tables.names import find_name

COMMON_LEVELS = 12


@dataclass(frozen=True)
class Swing:
    """What one feature is worth between two of its ordinary values."""

    name: str
    start: str
    end: str
    change: float  # in the target's own unit
    interval: tuple[float, float] | None  # of the change, at 95%
    size: float  # how much this feature moves the sample's predictions, for ranking


@dataclass(frozen=True, eq=False)
class Holding:
    model: Model
    whole: Sample
    most: int = DRAWN_ROWS

    @cached_property
    def sample(self) -> Sample:
        """The rows to draw."""
        return self.whole.thinned(self.most)

    @cached_property
    def typical(self) -> Batch:
        """One row: the median of each number, and the commonest level."""
        batch, row = self.whole.batch, Batch(0, 1)
        for name in self.model.features:
            if name in self.model.design.measured:
                known = batch.numbers[name][~np.isnan(batch.numbers[name])]
                row.numbers[name] = np.array([np.median(known) if known.size else np.nan])
            else:
                row = _overlaid(row, batch.select([name]).take(common_levels(batch, name)[0][:1]))
        return row

    def rows(self, varied: Batch) -> Batch:
        """Typical rows, but for the columns of `varied`."""
        return _overlaid(self.typical.take(np.zeros(varied.size, np.intp)), varied)

    @cached_property
    def residuals(self) -> Floats:
        """On the fitted scale."""
        design = self.model.design
        actual = design.target_term.evaluate(self.sample.batch.numbers)[:, 0]
        return actual - linear(self.model, self.sample.batch)

    def adjusted(self, names: Sequence[str]) -> Floats:
        """Each row's target, had its other features been typical."""
        if len(names) == len(self.model.features):
            return self.sample.target
        held = linear(self.model, self.rows(self.sample.batch.select(names)))
        return self.model.design.restore(held + self.residuals)

    @cached_property
    def swings(self) -> list[Swing]:
        """Of each feature that varies, the strongest first."""
        model, rows = self.model, {name: self._ordinary(name) for name in self.model.features}
        if not (rows := {name: found for name, found in rows.items() if found[0].size > 1}):
            return []
        batches = [self.rows(batch) for batch, _labels, _shares in rows.values()]
        values = linear(model, Batch.joined(batches))
        parts = np.split(values, np.cumsum([batch.size for batch in batches]))
        swings = []
        for (name, (_batch, labels, shares)), batch, part in zip(
            rows.items(), batches, parts, strict=False
        ):
            ends = [int(part.argmin()), int(part.argmax())]
            if name in model.design.measured:  # the 10th and 90th percentiles, unless they are one
                ends = [2, -3] if labels[2] != labels[-3] else [0, -1]
            start, end = model.design.restore(part[ends]).tolist()
            size = float(np.sqrt(np.cov(part, aweights=shares, ddof=0)))
            interval = None
            if (margin := _margin(model, batch.take(np.array(ends)))) is not None:
                low, high = (
                    model.design.restore(part[ends[1]] + np.array([-margin, margin])) - start
                )
                interval = float(low), float(high)
            swings.append(
                Swing(name, labels[ends[0]], labels[ends[1]], end - start, interval, size)
            )
        return sorted(swings, key=lambda swing: -np.nan_to_num(swing.size))

    def _ordinary(self, name: str) -> tuple[Batch, list[str], Floats]:
        """Values that stand for a column, how they are spelled, and their shares of the rows."""
        batch = self.whole.batch
        if name not in self.model.design.measured:
            places, labels, counts = common_levels(batch, name, 200)
            enough = max(np.count_nonzero(counts >= 5), 2)
            part = batch.select([name]).take(places[:enough])
            return part, labels[:enough], counts[:enough].astype(float)
        known = batch.numbers[name][~np.isnan(batch.numbers[name])]
        if not known.size or not np.ptp(known):
            return Batch(0, 0), [], np.empty(0)
        points = [0, 0.02, *np.linspace(0.1, 0.9, 9), 0.98, 1]
        values = np.quantile(known, points, method="nearest")
        feature = self.model.features[name]
        labels = [feature.text(v) if feature.column.kind == "date" else figure(v) for v in values]
        labels = [text.replace(",", "") for text in labels] if is_year(values) else labels
        return Batch(0, len(values), {name: values}), labels, np.gradient(points)

    def chosen(self, names: Sequence[str] | None, most: int, numeric: bool = False) -> list[str]:
        """The named features, or else the strongest."""
        features, measured = self.model.features, self.model.design.measured
        if names:
            return known_names(names, list(features))
        usable = [name for name in features if not numeric or name in measured]
        if len(usable) <= most:
            return usable
        return [swing.name for swing in self.swings if swing.name in usable][:most]


def linear(model: Model, batch: Batch, coef: Floats | None = None) -> Floats:
    """Predictions on the fitted scale; or the terms times `coef`, with no intercept."""

    def of(block: Block, invalid: dict[str, np.ndarray]) -> Floats:
        placement = Placement(model, block)
        values = (
            placement.times(model.coef) + model.intercept if coef is None else placement.times(coef)
        )
        for rows in invalid.values():
            values[rows] = np.nan
        return values

    return np.concatenate([of(*encoded(model, run)) for run in cut(model.design, batch)])


def _margin(model: Model, pair: Batch) -> float | None:
    """Half the 95% interval of the difference between two rows' fitted values."""
    spread, goodness = model.spread, model.goodness
    if not spread.geometry or spread.sigma is None or model.layout.absorbed:
        return None
    gap = np.subtract(*linear(model, pair, spread.geometry.factor))
    variance = spread.sigma**2 * goodness.weight / goodness.count * (gap @ gap)
    if spread.sandwich:
        variance = gap @ spread.sandwich.plain @ gap
    df = model.inference.df if model.inference else goodness.count - 1
    return t_quantile(0.975, df) * float(np.sqrt(variance))


def common_levels(
    batch: Batch, name: str, most: int = COMMON_LEVELS
) -> tuple[Integers, list[str], Integers]:
    """For the commonest levels: a row that has each, its label, and its number of rows."""
    levels: Levels = levels_of(batch, name)
    codes, first, counts = np.unique(levels.codes, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    labels = [
        _("(missing)") if levels.keys[code] == GAP else levels.labels[code] for code in codes[order]
    ]
    return first[order], labels, counts[order]


def known_names(asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """Names as the data spells them."""
    found = []
    for name in [asked] if isinstance(asked, str) else asked:
        if (match := find_name(name, dict.fromkeys(known))) is None:
            raise FitlineError(
                _("There is no feature {name!r} to draw. {hint}").format(
                    name=name, hint=suggestion(name, known)
                )
            )
        found.append(match)
    return list(dict.fromkeys(found))


def is_year(values: Floats) -> bool:
    """Whether these read as years, which take no thousands mark."""
    return bool(np.all((np.asarray(values) >= 1500) & (np.asarray(values) <= 2200)))


def _overlaid(under: Batch, over: Batch) -> Batch:
    return Batch(0, over.size, under.numbers | over.numbers, under.levels | over.levels)
