"""What a summary says, apart from how a terminal, notebook or page shows it."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.design.column_map import level_name
from fitline.errors import listing
from fitline.formatting import amount, figure, probability
from fitline.inference.sandwich import estimator_for
from fitline.messages import _
from fitline.model.feature import missing_rows
from fitline.model.guesses import guesses_of
from fitline.model.results.terms import aliased, estimates, in_formula_order, reported

if TYPE_CHECKING:
    from fitline.model.model import Model

EQUATION_TERMS = 8  # more would not fit on two lines
FEW_LEVELS = 12  # a category with more gets one line in a table that is too long
MAX_SYMMETRIC = 0.4  # on a log scale; past +49% and −33%, no one percentage stands for both


def equation(model: "Model") -> str:
    if not model.lists_terms:
        target = model.design.target_term.names[0]
        return _("{target} = a sum of effects of {columns}").format(
            target=target, columns=listing(model.features, 12)
        )
    kept, terms = np.flatnonzero(model.coef), model.terms
    constant = model.design.intercept or model.design.absorbed or not kept.size
    parts = [figure(model.intercept)] if constant else []
    for index in kept[:EQUATION_TERMS].tolist():
        sign = "-" if model.coef[index] < 0 else "+"
        parts.append(f"{sign} {figure(abs(model.coef[index]))} × {terms[index]}")
    if len(kept) > EQUATION_TERMS:
        parts.append(_("+ … ({count:,} more)").format(count=len(kept) - EQUATION_TERMS))
    if model.design.offset:
        parts.append(f"+ {model.design.offset.label}")
    if levels := model.traits.levels:
        parts.append(_("+ effects of {sets}").format(sets=listing(levels, 20)))
    return f"{model.design.target_term.names[0]} = {' '.join(parts).removeprefix('+ ')}"


def with_unit(text: str, unit: str | None) -> str:
    return f"{text} {unit}" if unit else text


def typical_error(model: "Model") -> str:
    """The residual standard error, in the target's unit; relative, for a log target."""
    sigma, design = model.noise.sigma, model.design
    if sigma is None:
        return _("unknown")
    if design.transform in ("log", "log1p"):
        if sigma > MAX_SYMMETRIC:
            return _("a factor of {factor}").format(factor=figure(math.exp(min(sigma, 20)), 2))
        return f"±{100 * math.sinh(sigma):.1f}%"
    if design.transform == "sqrt":
        sigma *= 2 * math.sqrt(model.column_stats.extents[model.target].mean)
    return with_unit(f"±{amount(sigma)}", design.target.unit)


def headline(model: "Model") -> list[str]:
    """The lines under the equation."""
    text = _("Typical error: {error}")
    if model.validation:
        text = _(
            "Typical error: {error} in the training rows. For new rows, see the test rows' errors."
        )
    # An automatic fit gives its error on held-out rows instead.
    lines = [] if model.auto else [text.format(error=typical_error(model))]
    if model.design.transform or model.traits.predicts_medians:
        lines.append(_("Predictions are medians, in the target's own unit."))
    return lines + [line for part in model.parts for line in part.describe()]


def coefficient_table(model: "Model", most: int, level: float = 0.95) -> list[list[str]]:
    """A heading row, the intercept and the terms. Past `most`, long categories get a line each."""
    listed = (estimates(model) != 0) | model.traits.lists_zeros
    listed[0] = model.design.intercept
    listed[list(repeated_indicators(model))] = False
    notes = []
    for group in model.column_map.groups.values() if listed.sum() > most else ():
        if group.kind != "columns" and listed[group.start + 1 : group.stop + 1].sum() > FEW_LEVELS:
            listed[group.start + 1 : group.stop + 1] = False
            coef = model.layout_coef[group.start : group.stop]
            name = _("{name}, {count:,} levels").format(
                name=":".join(group.columns), count=len(coef)
            )
            notes.append([name, f"{figure(coef.min(), 3)} … {figure(coef.max(), 3)}"])
    indices = [index for index in in_formula_order(model) if listed[index]]
    if len(indices) > most:
        notes.append([_("… {count:,} more").format(count=len(indices) - most), ""])
    rows = _term_rows(model, indices[:most], level)
    return rows + [note + [""] * (len(rows[0]) - 2) for note in notes]


def repeated_indicators(model: "Model") -> set[int]:
    """The estimates of missing-value indicators that mark the same rows as others: no news."""
    gaps = {1 + group.start for group in model.column_map.groups.values() if group.kind == "gap"}
    return gaps & aliased(model)


def _term_rows(model: "Model", indices: list[int], level: float) -> list[list[str]]:
    heading, names = [_("Term"), _("Coefficient")], [_("(intercept)"), *model.column_map.terms]
    inference, values = model.layout_inference, reported(model)
    if not (inference and model.unpenalised):
        return [heading, *([names[index], figure(values[index])] for index in indices)]
    figures = np.column_stack([values, *inference.columns(level).values()])
    table = inference_table(heading, ((names[index], *figures[index]) for index in indices), level)
    vifs = [0.0, *model.unpenalised.vif]
    added = ["VIF", *(figure(vifs[index] or None, 3) for index in indices)]
    return [[*row, cell] for row, cell in zip(table, added, strict=True)]


def inference_table(heading: list[str], rows: Iterable[Any], level: float) -> list[list[str]]:
    """Estimates as people read them. A row is a name, an estimate and `Inference.columns`.

    `heading` has the titles of the first two.
    """
    ends = (
        end.format(level=f"{100 * level:g}%") for end in (_("Lower {level}"), _("Upper {level}"))
    )
    cells = [[*heading, _("Std. error"), "t", "p", *ends]]
    for name, estimate, error, t, p, lower, upper in rows:
        test = figure(error, 4), figure(t, 3), probability(p)
        cells.append([name, figure(estimate), *test, figure(lower, 4), figure(upper, 4)])
    return cells


def fit_statistics(model: "Model") -> list[str]:
    goodness, inference = model.goodness, model.inference
    parts = [f"R² {figure(goodness.r2, 4)}"]
    if goodness.within_r2 is not None:
        parts.append(_("within R² {value}").format(value=figure(goodness.within_r2, 4)))
    if not inference or not goodness.df_resid:
        return parts
    parts.append(_("adjusted R² {value}").format(value=figure(goodness.adjusted_r2, 4)))
    if inference.f is not None:
        chance = probability(inference.f_p_value)
        parts.append(
            f"F({inference.df_model}, {inference.df}) {figure(inference.f, 4)} (p {chance})"
        )
    if goodness.least_squares:
        parts += [f"AIC {figure(goodness.aic)}", f"BIC {figure(goodness.bic)}"]
    lines = [", ".join(parts)]
    if model.unpenalised and model.unpenalised.residual_tests:
        lines.append(str(model.unpenalised.residual_tests))
    return lines + kind_of_errors(model)


def kind_of_errors(model: "Model") -> list[str]:
    """Any footnotes, and a sentence unless the errors are classical or the method's own."""
    robust, estimator = model.noise.robust_covariance, estimator_for(model.settings)
    lines = [line for part in model.parts for line in part.footnotes()]
    return lines + ([estimator.describe(robust, model.design)] if robust and estimator else [])


def reading_of_terms(model: "Model") -> list[str]:
    """Units, baselines, pools and gaps: what the coefficients are measured in and against."""
    column_map, column_stats, lines = model.column_map, model.column_stats, []
    years, shows_dates = _("years"), not model.traits.table()  # a method's own table has none
    units = [
        f"{c.name} ({years if c.kind == 'date' else c.unit})"
        for c in (model.design.target, *model.design.columns)
        if (c.unit and not c.name.endswith(c.unit)) or (c.kind == "date" and shows_dates)
    ]
    if units:
        lines.append(_("Units: {units}.").format(units=listing(units, 20)))
    if timeline := model.design.timeline:
        lines.append(timeline.describe())
    if baselines := [level_name(column_stats, *pair) for pair in column_map.baselines.items()]:
        lines.append(_("Levels are compared with: {levels}.").format(levels=listing(baselines, 12)))
    # A pool of several levels is a guess, and so among the warnings.
    if pooled := [f"{name} (1)" for name, count in column_map.pooled.items() if count == 1]:
        lines.append(
            _("Levels with under 5 rows are pooled as (other): {columns}.").format(
                columns=listing(pooled)
            )
        )
    gaps = [f"{name} ({rows:,})" for name in model.features if (rows := missing_rows(model, name))]
    if gaps:
        lines.append(
            (
                _("Rows with a gap are kept, and it is filled from their other columns: {columns}.")
                if model.design.imputes
                else _("Rows with a gap are kept, and the gap has an effect of its own: {columns}.")
            ).format(columns=listing(gaps, 12))
        )
    return lines


def accounting(model: "Model") -> list[str]:
    """What became of every row and column, but for the guesses, which are warnings."""
    notes = [note.describe() for note in model.notes if not note.guesses()]
    account = replace(model.account, unreadable=())
    split = {guess.column for guess in guesses_of(model) if guess.kind == "split"}
    if model.traits.describes_repeats:
        account = replace(account, repeats=None)
    if model.settings.exact_update and model.design.imputes:  # format 1 gave no choice
        notes.append(
            _(
                "For an exact update, a saved file keeps every level's name and sums, and so the "
                "row of anyone who is alone in a level."
            )
        )
    left_out = [column.describe() for column in model.left_out if column.name not in split]
    return [*account.describe(), *notes, *left_out]
