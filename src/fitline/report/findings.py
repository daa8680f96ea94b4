"""What a report says, in plain words and in the data's own units."""

import math

import numpy as np

from fitline.errors import listing
from fitline.features.design import Factor, Term
from fitline.formatting import amount, figure
from fitline.messages import _
from fitline.model import outline
from fitline.model.feature import Feature
from fitline.model.model import Model
from fitline.plots.diagnostics import influence_in
from fitline.plots.holding import Holding, Swing, linear
from fitline.plots.sample import Sample
from fitline.plots.scenes import axis_label

STRONG_PULL = 0.5  # Cook's distance
FUNNEL_ROWS, FUNNEL_RATIO = 90, 2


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


def closeness(holding: Holding) -> list[str]:
    """How far predictions miss, on the least flattering rows that there are."""
    model, sample = holding.model, holding.sample
    if sample.test.any():
        sample = sample.take(sample.test)
        where = _("This was measured on {count:,} test rows, which the fit never saw.")
    elif sample.fitted:
        where = _(
            "This was measured on {count:,} rows that the model was fitted on, so new rows may "
            "do worse. Fit with --test-size 0.2 to measure that."
        )
    else:
        where = _("This was measured on {count:,} rows of the data given to this report.")
    misses = np.abs(sample.target - model.design.restore(linear(model, sample.batch)))
    half, most = (
        outline.with_unit(amount(float(miss)), model.design.target.unit)
        for miss in np.quantile(misses, [0.5, 0.9], method="inverted_cdf")
    )
    within = _(
        "Half of the predictions are within {half} of the actual value, "
        "and nine in ten are within {most}."
    )
    return [within.format(half=half, most=most), where.format(count=len(misses))]


def worth(holding: Holding) -> tuple[list[list[str]], list[str]]:
    """A table with a line for each feature, and the notes under it."""
    model, swings = holding.model, holding.swings
    change = _("Change in {target}").format(target=axis_label(model.design.target))
    rows = [[_("Feature"), _("From → to"), change, _("95% interval"), _("For each 1 more")]]
    unsure = [s.name for s in swings if s.interval and s.interval[0] < 0 < s.interval[1]]
    rows += [
        [
            axis_label(model.features[swing.name].column),
            f"{swing.start} → {swing.end}",
            _signed(swing.change),
            _interval(swing),
            _rate(model, swing.name),
        ]
        for swing in swings
    ]
    filled = [place for place in range(len(rows[0])) if any(row[place] for row in rows[1:])]
    notes = []
    if unsure:
        notes.append(
            _("The interval includes zero, so the effect may be chance, for: {names}.").format(
                names=listing(unsure, 30)
            )
        )
    if any(swing.name not in model.design.measured for swing in swings):
        notes.append(_("A category goes from its lowest common level to its highest."))
    return [[row[place] for place in filled] for row in rows], notes


def warnings(model: Model, sample: Sample) -> list[str]:
    """The model's own, and what its rows show."""
    lines = model.warnings
    if not sample.fitted:
        lines.append(
            _(
                "These are not the rows that the model was fitted on. The pictures and typical "
                "values come from these rows; the equation and the full tables, from those."
            )
        )
    if sample.influential:
        pull = influence_in(model, sample.influential)
        if (strong := pull.rows[pull.cooks_distance > STRONG_PULL]).size:
            lines.append(
                _(
                    "These data rows each move the fit a long way: {rows}. "
                    "Check that their values are right."
                ).format(rows=listing(strong.tolist()))
            )
    if (ratio := _funnel(model, sample)) > FUNNEL_RATIO:
        lines.append(
            _(
                "Errors are {ratio:.1f} times as large for high predictions as for low ones, so "
                "one typical error does not suit all rows. Try --auto, or a log of the target."
            ).format(ratio=ratio)
        )
    return lines


def limits() -> list[str]:
    """What holds for every model."""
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
    for feature in (Feature.of(model.design.target, model.census, True), *model.features.values()):
        if feature.levels:
            cells = ["", "", "", f"{len(feature.levels):,}"]
        else:
            text = feature.text if feature.column.kind == "date" else figure
            cells = [*map(text, (feature.low, feature.mean, feature.high)), ""]
        rows.append([axis_label(feature.column), *cells])
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + figure(value, 4)


def _interval(swing: Swing) -> str:
    if not swing.interval:
        return ""
    return _("{low} to {high}").format(
        low=_signed(swing.interval[0]), high=_signed(swing.interval[1])
    )


def _rate(model: Model, name: str) -> str:
    """The effect of one more unit, where that is the same for every row."""
    design = model.design
    uses = [term for term in design.terms if name in term.columns]
    if uses != [Term((Factor("", (name,)),))] or design.transform == "sqrt":
        return ""
    coef = float(model.coef[model.layout.index[name]])
    rate = f"{_signed(100 * math.expm1(min(coef, 20)))}%" if design.transform else _signed(coef)
    return (
        _("{amount} a year").format(amount=rate)
        if model.features[name].column.kind == "date"
        else rate
    )


def _funnel(model: Model, sample: Sample) -> float:
    """The size of residuals in the highest third of the predictions, over that in the lowest."""
    if sample.batch.size < FUNNEL_ROWS or model.design.weights or model.design.transform:
        return 1.0
    fitted = linear(model, sample.batch)
    low, _middle, high = np.array_split(np.abs(sample.target - fitted)[np.argsort(fitted)], 3)
    exact = low.mean() <= 1e-9 * np.abs(fitted).max()
    return 1.0 if exact else float(high.mean() / low.mean())
