"""What a report says, in plain words and in the data's own units."""

import numpy as np

from fitline.arrays import Floats
from fitline.errors import listing
from fitline.formatting import amount, axis_label, figure
from fitline.messages import _
from fitline.model import outline
from fitline.model.effects import effects, effects_table, has_effects, money, scores, title
from fitline.model.feature import Feature
from fitline.model.model import Model
from fitline.plots.holding import effect_intervals
from fitline.plots.sample import Sample
from fitline.spelling import Option

LARGE_COOKS_DISTANCE = 0.5
FUNNEL_ROWS, FUNNEL_RATIO = 90, 2  # the least of each for a warning that errors grow


def figures(model: Model) -> list[tuple[str, str]]:
    pairs = [(_("Typical error"), outline.typical_error(model))]
    if model.validation:
        error = outline.with_unit(
            f"±{amount(model.validation.test.rmse)}", model.design.target.unit
        )
        pairs.append((_("Error on test rows (RMSE)"), error))
    if model.r2 is not None:
        pairs.append((_("Variation explained (R²)"), f"{model.r2:.1%}"))
    return [*pairs, (_("Rows used"), f"{model.goodness.count:,}")]


def closeness(model: Model, sample: Sample) -> list[str]:
    """How far predictions miss, on the least flattering rows that there are."""
    if sample.test.any():
        sample = sample.take(sample.test)
        where = _("This was measured on {count:,} test rows, which the fit never saw.")
    elif sample.fitted:
        where = _(
            "This was measured on {count:,} rows that the model was fitted on, so new rows may "
            "do worse."
        )
    else:
        where = _("This was measured on {count:,} rows of the data given to this report.")
    misses = np.abs(sample.target - model.design.restore(scores(model, sample.batch)))
    half, most = (
        outline.with_unit(amount(float(miss)), model.design.target.unit)
        for miss in np.quantile(misses, [0.5, 0.9], method="inverted_cdf")
    )
    within = _(
        "Half of the predictions are within {half} of the actual value, "
        "and nine in ten are within {most}."
    )
    return [within.format(half=half, most=most), where.format(count=len(misses))]


def worth(model: Model) -> tuple[list[list[str]], list[str]]:
    """A table with a line for each feature, and the notes under it."""
    if not model.features or not has_effects(model):
        return [], []
    rows, found = effects_table(model), effects(model)
    intervals = effect_intervals(model, found)
    rows[0][0], rows[0][3] = (
        _("Feature"),
        _("Change in {target}").format(target=axis_label(model.design.target)),
    )
    aliased = (
        {model.column_map.terms[alias.term] for alias in model.unpenalised.aliases}
        if model.unpenalised
        else set()
    )
    for row, effect in zip(rows[1:], found, strict=True):
        if effect.columns[0] in aliased and not effect.change:  # not worth nothing, but unknown
            row[3:] = "–", "–"
        if len(effect.columns) == 1:
            row[0] = axis_label(model.features[effect.columns[0]].column)
    if np.isfinite(intervals).any():
        for row, cell in zip(
            rows, [_("95% interval"), *(_interval(model, e) for e in intervals)], strict=True
        ):
            row.insert(4, cell)
    notes = [_("The last column is the average change for each unit more; for a date, each year.")]
    unsure = [
        title(e.columns) for e, (low, high) in zip(found, intervals, strict=True) if low < 0 < high
    ]
    if unsure:
        notes.append(
            _("The interval includes zero, so the effect may be chance, for: {names}.").format(
                names=listing(unsure, 30)
            )
        )
    order = np.argsort([-abs(effect.change) for effect in found], kind="stable")
    return [rows[0], *(rows[1 + place] for place in order)], notes


def warnings(model: Model, sample: Sample) -> list[str]:
    """The model's own warnings, then those that only its rows can show."""
    lines = model.warnings
    if not sample.fitted:
        lines.append(
            _(
                "These are not the rows that the model was fitted on. The pictures and typical "
                "values come from these rows; the equation and the full tables, from those."
            )
        )
    if influence := sample.influential:
        strong = influence.rows[influence.cooks_distance > LARGE_COOKS_DISTANCE]
        if strong.size:
            lines.append(
                _(
                    "These data rows each move the fit a long way: {rows}. "
                    "Check that their values are right."
                ).format(rows=listing(strong))
            )
    if (ratio := _funnel(model, sample)) > FUNNEL_RATIO:
        lines.append(
            _(
                "Errors are {ratio:.1f} times as large for high predictions as for low ones, "
                "so one typical error does not suit all rows. Try {auto}, or a log of the "
                "target."
            ).format(ratio=ratio, auto=Option("auto", True))
        )
    return lines


def limits() -> list[str]:
    """Caveats that hold for every model."""
    return [
        _(
            "The model shows what goes together in this data. It does not show that changing a "
            "feature would cause the change."
        ),
        _(
            "It knows only the ranges in the last table. "
            "A prediction outside them is an extrapolation."
        ),
    ]


def columns(model: Model) -> list[list[str]]:
    rows = [[_("Column"), _("Lowest"), _("Mean"), _("Highest"), _("Levels")]]
    for feature in (
        Feature.of(model.design.target, model.column_stats, True),
        *model.features.values(),
    ):
        if feature.levels:
            cells = ["", "", "", f"{len(feature.levels):,}"]
        else:
            mean = None if feature.mean is None else float(f"{feature.mean:.6g}")
            values = feature.low, mean, feature.high
            large = (feature.high or 0) >= 1e4  # a year takes no comma
            cells = [*(figure(v, 7) if large else feature.text(v) for v in values), ""]
        rows.append([axis_label(feature.column), *cells])
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def _interval(model: Model, ends: Floats) -> str:
    if not np.isfinite(ends).all():
        return "–"
    low, high = (money(model, end, signed=True) for end in ends.tolist())
    return _("{low} to {high}").format(low=low, high=high)


def _funnel(model: Model, sample: Sample) -> float:
    """The size of residuals in the highest third of the predictions, over that in the lowest."""
    if sample.batch.size < FUNNEL_ROWS or model.design.weights or model.design.transform:
        return 1.0
    fitted = scores(model, sample.batch)
    low, _middle, high = np.array_split(np.abs(sample.target - fitted)[np.argsort(fitted)], 3)
    exact = low.mean() <= 1e-9 * np.abs(fitted).max()
    return 1.0 if exact else float(high.mean() / low.mean())
