"""What a reader must know before relying on a model, in plain words."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.applications import applications
from fitline.errors import listing
from fitline.inference.sandwich import estimator_for
from fitline.messages import _
from fitline.model.giveaways import giveaway_warnings
from fitline.model.guesses import guesses_of
from fitline.model.outline import repeated_indicators
from fitline.solvers.least_squares import MAX_PARTNERS, Alias
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

MAX_ALIASES = 6  # terms that get a warning each; the rest share one


def warnings_of(model: "Model") -> list[str]:
    giveaways = giveaway_warnings(model)
    of_applications = (line for kind in applications() for line in kind.warnings(model))
    lines = [*giveaways, *of_applications, *_aliases(model), *_too_few_rows(model)]
    lines += _standard_errors(model)
    lines += [line for part in reversed(model.parts) for line in part.warnings()]
    wild = (model.unpenalised and model.unpenalised.wild) or {}
    for name, rows in wild.items():
        text = _(
            "{name} is far from all its other values in these data rows: {rows}. "
            "Check them for errors."
        )
        lines.append(text.format(name=name, rows=listing(rows)))
    if model.unpenalised and set(model.unpenalised.influential).difference(*wild.values()):
        lines.append(
            _(
                "Single rows sway the whole fit (Cook's distance above 1). "
                "Check these data rows for errors: {rows}."
            ).format(rows=listing(model.unpenalised.influential))
        )
    if not model.goodness.tss:
        lines.append(
            _("{target} is the same in every row, so there is nothing to explain.").format(
                target=model.target
            )
        )
    if model.updated:
        lines.append(
            _(
                "Rows were added without the old ones. Robust standard errors, test errors, "
                "refinement of the last digits and repeats across the two sets need all the rows, "
                "and are not available. Columns that were left out stay out, unless they were "
                "constant and now vary. Fit again on all the rows to change that."
            )
        )
    if model.updated and model.approximate:
        text = _(
            "The result differs a little from a fit on all the rows: old gaps stay as they were "
            "filled, and without {cure} a saved model keeps no sums of its rarest levels."
        )
        lines.append(text.format(cure=Option("exact_update", True)))
    return [*(guess.describe() for guess in guesses_of(model)), *lines]


def _aliases(model: "Model") -> list[str]:
    terms, lines = model.column_map.terms, []
    quiet, fit = repeated_indicators(model), model.unpenalised
    aliases = [alias for alias in fit.aliases if 1 + alias.term not in quiet] if fit else []
    for alias in aliases[:MAX_ALIASES]:
        partners = _partners(model, alias)
        if alias.term in model.traits.explained:
            names = _("the effects of {sets}").format(sets=listing(model.traits.levels, 20))
            partners = [*partners, names]
        if partners:
            text = _("{term} follows exactly from {others}, so its own effect cannot be told.")
        else:
            text = _("{term} never varies, so its own effect cannot be told.")
        lines.append(text.format(term=terms[alias.term], others=listing(partners)))
    if rest := aliases[MAX_ALIASES:]:
        lines.append(
            _("The same goes for {count:,} more: {terms}.").format(
                count=len(rest), terms=listing(terms[alias.term] for alias in rest)
            )
        )
    return lines


def _partners(model: "Model", alias: Alias) -> list[str]:
    """The terms that explain an aliased one. If only some are known, levels go by category."""
    column_map = model.column_map
    if not alias.partners:
        return list(group.columns) if (group := column_map.eliminated_group) else []
    names = {index: column_map.terms[index] for index in alias.partners}
    if len(names) < MAX_PARTNERS:
        return list(names.values())
    for group in column_map.groups.values():
        if group.kind == "levels":
            levels = (index for index in names if group.start <= index < group.stop)
            names |= dict.fromkeys(levels, ":".join(group.columns))
    by_column = list(dict.fromkeys(names.values()))
    return by_column + ["…"] * (len(by_column) == len(names))


def _too_few_rows(model: "Model") -> list[str]:
    if model.goodness.df_resid != 0:
        return []
    if model.design.absorbed:
        return [
            _(
                "The effects and terms use up every row, so the fit cannot say how sure it is. "
                "Absorb only columns whose levels each have several rows."
            )
        ]
    return [
        _(
            "There are too few rows for these terms: the fit passes through every row, and "
            "cannot say how sure it is. Use fewer features, or the ridge method."
        )
    ]


def _standard_errors(model: "Model") -> list[str]:
    ols, robust, lines = model.unpenalised, model.noise.robust_covariance, []
    if ols and ols.serial and not model.application:  # which allows for it, and says so
        lines.append(ols.serial.warning())
    if not (
        ols and model.layout_inference and robust and (estimator := estimator_for(model.settings))
    ):
        return lines
    aliased = {alias.term for alias in ols.aliases}
    unknown = np.flatnonzero(np.isnan(model.layout_inference.std_errors[1:])).tolist()
    if terms := [model.column_map.terms[index] for index in unknown if index not in aliased]:
        text = _(
            "There is no standard error for {terms}: the residuals cannot show it, as when a "
            "term sets one cluster apart from the rest. Do not judge such a term by this fit."
        )
        lines.append(text.format(terms=listing(terms, 4)))
    return lines + estimator.warnings(robust, model.column_map.terms)
