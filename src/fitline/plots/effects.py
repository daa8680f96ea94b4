"""What each term or feature is worth, and how a penalty shrinks that."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.arrays import Floats, Integers
from fitline.drawing.sheet import Sheet, check_panels, is_narrow, panel_title
from fitline.drawing.style import BLUE, INK, MUTED, RED, draw_series, log_ticks, short, wrapped
from fitline.errors import FitlineError, listing
from fitline.formatting import axis_label, figure
from fitline.messages import _
from fitline.model import effects as columns
from fitline.model.model import Model
from fitline.model.penalty import PenaltyDetails
from fitline.plots.holding import effect_intervals
from fitline.plots.scenes import suitable
from fitline.spelling import Option

MAX_SHOWN = 20
MAX_PERIODS = 40  # a number or date with more levels is no event study's period
NARROW_LABEL = 18  # cells to a line


def coefficients(model: Model, *, ax: Axes | None = None) -> Figure:
    """The strongest effects with their 95% intervals; by original column if the terms are many."""
    unit = axis_label(model.design.target)
    if _has_tangled_terms(model) and columns.has_effects(model):
        labels, effects, notes = _by_column(model)
    else:
        labels, effects, notes = _by_term(model)
        if model.design.transform == "log":
            effects, unit = 100 * np.expm1(np.minimum(effects, 20)), f"{model.target} (%)"
        elif model.design.transform:
            unit = model.design.target_term.names[0]
    check_panels(0, len(labels))
    value, low, high = effects.T
    if np.isfinite(low).any():
        notes.append(_("Lines are 95% confidence intervals."))
    elif not model.unpenalised:
        notes.append(_("This method gives no confidence intervals."))
    if is_narrow():
        labels = [wrapped(label, NARROW_LABEL) for label in labels]
    lines = max(label.count("\n") + 1 for label in labels)
    sheet = Sheet(ax, size=(7.8, 0.9 + max((0.12 + 0.15 * lines) * len(labels), 1.2)))
    panel, rows = sheet.axes[0], np.arange(len(labels))
    colours = np.where(value < 0, RED, BLUE).tolist()
    panel.axvline(0, color=MUTED, linewidth=1)
    panel.hlines(rows, low, high, colors=colours, linewidth=2.2, alpha=0.55)
    panel.scatter(value, rows, c=colours, s=36, zorder=3)
    panel.set_yticks(rows, labels)
    panel.set(
        ylim=(len(rows) - 0.4, -0.6), xlabel=_("Change in {target}").format(target=short(unit, 40))
    )
    panel.tick_params(axis="y", length=0, labelcolor=INK)
    panel.spines["left"].set_visible(False)
    for row, amount in enumerate(value.tolist()):
        text = ("+" if amount > 0 else "") + figure(amount, 3).replace("-", "−")
        panel.text(
            1.015,
            row,
            text,
            transform=panel.get_yaxis_transform(),
            va="center",
            fontsize=9,
            color=INK,
        )
    return sheet.finish(_("What each feature is worth"), " ".join(notes))


def path(model: Model, *, ax: Axes | None = None) -> Figure:
    """Each coefficient and the validation error, from the lightest penalty to the heaviest."""
    if not (penalty := PenaltyDetails.of(model)) or not (tried := penalty.path):
        raise FitlineError(
            _(
                "This model has no penalty path. Fit it with {method} ridge, lasso or "
                "elasticnet and no {alpha}, or draw one of: {kinds}."
            ),
            kinds=listing(suitable(model), 12),
            method=Option("method"),
            alpha=Option("alpha"),
        )
    sheet = Sheet(ax, 2, size=(9.6, 3.9))
    left, right = sheet.axes
    names = [model.column_map.terms[place] for place in tried.terms]
    draw_series(left, tried.alphas, tried.coef * tried.spread, names)
    left.axhline(0, color=MUTED, linewidth=0.8)
    left.set_ylabel(_("Coefficient × standard deviation"))
    panel_title(left, _("Coefficients"))
    low, high = (np.sqrt(np.maximum(tried.error + side * tried.error_se, 0)) for side in (-1, 1))
    right.fill_between(tried.alphas, low, high, color=BLUE, alpha=0.15, linewidth=0)
    right.plot(tried.alphas, np.sqrt(tried.error), color=BLUE, linewidth=2)
    right.set_ylabel(_("RMSE"))
    panel_title(right, _("Validation error"))
    for panel in sheet.axes:
        chosen = _("Chosen alpha, {alpha:.3g}").format(alpha=penalty.alpha)
        panel.set(xscale="log", xlabel=_("Penalty (alpha)"))
        panel.axvline(penalty.alpha, color=INK, linewidth=1, linestyle=":", label=chosen)
        log_ticks(panel.xaxis)
    notes = [_("The band is one standard error each way.")]
    if len(names) < len(model.terms):
        notes.append(_shown_note(len(names), len(model.terms)))
    return sheet.finish(_("How the penalty was chosen"), " ".join(notes))


def _has_tangled_terms(model: Model) -> bool:
    """Whether terms are too many to list, or cannot move one at a time, as x and x² cannot."""
    periods = _periods(model)
    terms = [term for term in model.design.terms if not (periods and term.categories)]
    uses = [name for term in terms for _part in term.names for name in term.columns]
    many = not periods and len(model.terms) > max(MAX_SHOWN, len(model.features))
    return (
        not model.lists_terms or many or len(uses) > len(set(uses) if periods else model.features)
    )


def _periods(model: Model) -> list[int]:
    """The terms that are levels of a number or a date, as an event study's periods are."""
    ordered = {c.name for c in model.design.columns if c.kind in ("number", "date")}
    return [
        place
        for group in model.column_map.groups.values()
        if ordered.intersection(group.categories) and group.stop - group.start <= MAX_PERIODS
        for place in range(group.start, group.stop)
    ]


def _by_column(model: Model) -> tuple[list[str], Floats, list[str]]:
    found = columns.effects(model)
    shown = sorted(found[:MAX_SHOWN], key=lambda effect: -abs(effect.change))
    labels = []
    for effect in shown:
        start, end = (
            short(columns.shown(model, effect.columns, row), 14)
            for row in (effect.start, effect.end)
        )
        name = short(columns.title(effect.columns), 22)
        labels.append(name if len(effect.columns) > 1 else f"{name}: {start} → {end}")
    changes = np.column_stack([[effect.change for effect in shown], effect_intervals(model, shown)])
    notes = [
        _(
            "Each feature goes from a low value in the data to a high one, "
            "with the others held typical."
        )
    ]
    if len(shown) < len(found):
        notes.append(_shown_note(len(shown), len(found)))
    return labels, changes, notes


def _by_term(model: Model) -> tuple[list[str], Floats, list[str]]:
    """Coefficients in their own units cannot share an axis, so each takes a step of its own."""
    steps, ends = np.ones(len(model.coef)), np.full((len(model.coef), 2), np.nan)
    if model.layout_inference:
        ends = model.layout_inference.intervals()[1:]
    dense = _steps(model)
    steps[: len(dense)] = dense
    effects = np.column_stack([model.layout_coef, ends]) * steps[:, None]
    terms = model.column_map.terms
    places: Integers = np.argsort(-np.abs(effects[:, 0]), kind="stable")[:MAX_SHOWN]
    if model.design.explicit:  # a formula's order is that of its periods, leads and lags
        places = model.order[np.isin(model.order, [*places, *_periods(model)])]
    labels = [
        short(terms[p], 32) + (f"  +{figure(steps[p])}" if p < len(dense) else "") for p in places
    ]
    notes = [
        _("Each number rises by the step beside its name, which is near its standard deviation.")
    ] * bool(dense)
    if model.column_map.baselines:
        notes.append(_("Each level is compared with its column's baseline level."))
    if len(places) < len(terms):
        notes.append(_shown_note(len(places), len(terms)))
    return labels, effects[places], notes


def _steps(model: Model) -> list[float]:
    """For each dense term, 1, 2 or 5 times a power of ten; 1 for a term that is 0 or 1."""
    stats, steps = model.stats, []
    for place in range(model.column_map.dense if stats else 0):
        assert stats
        mean, variance = stats.mean[place], stats.cross[place, place] / stats.weight
        if not variance > 0 or math.isclose(variance, mean * (1 - mean), rel_tol=1e-6):
            steps.append(1.0)
        else:
            power, place_in_decade = divmod(round(1.5 * math.log10(variance)), 3)
            steps.append((1, 2, 5)[place_in_decade] * 10.0**power)
    return steps


def _shown_note(shown: int, count: int) -> str:
    return _("Only {shown} of the {count:,} effects are shown.").format(shown=shown, count=count)
