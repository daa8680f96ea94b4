"""What a reader must know before relying on a model, in plain words."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Integers
from fitline.errors import listing
from fitline.formatting import figure
from fitline.inference.sandwich import estimator_for
from fitline.messages import _, ngettext
from fitline.model.giveaways import giveaway_warnings, is_exact
from fitline.model.guesses import guesses_of
from fitline.model.outline import FEW_LEVELS, repeated_indicators
from fitline.solvers.least_squares import MAX_PARTNERS, Alias
from fitline.spelling import Command, Option

if TYPE_CHECKING:
    from fitline.model.model import Model

HIGH_VIF = 10
MAX_ALIASES = 6
ROWS_PER_TERM = 5
MAX_SEARCHED = 100  # with more columns, one matches a product of others by chance
MAX_POWER = 6  # of ten, by which such a product may be scaled
SAME_MEAN = 1e-6  # in log₁₀; a little more than single precision's rounding


def warnings_of(model: "Model") -> list[str]:
    giveaways = giveaway_warnings(model)
    lines = [*giveaways, *_nominal_prices(model), *_aliases(model), *_too_few_rows(model)]
    lines += [] if giveaways or is_exact(model) else _collinearity(model)
    lines += _standard_errors(model)
    for part in (model.details, model.tuning):
        lines += part.warnings() if part else []
    if model.ols and model.ols.influential:
        lines.append(
            _(
                "Single rows sway the whole fit (Cook's distance above 1). "
                "Check these data rows for errors: {rows}."
            ).format(rows=listing(model.ols.influential))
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


def _nominal_prices(model: "Model") -> list[str]:
    prices = model.column_stats.prices
    if not prices or model.settings.auto or not prices.nominal:
        return []
    text = ngettext(
        "{count:,} row has a nominal {target}, under {limit}, as in a gift or a transfer within a "
        "family. It was fitted as a market price. {auto} screens out such rows, bulk sales and "
        "implausible prices, and {screen} lists them.",
        "{count:,} rows have a nominal {target}, under {limit}, as in gifts and transfers within a "
        "family. They were fitted as market prices. {auto} screens out such rows, bulk sales and "
        "implausible prices, and {screen} lists them.",
        prices.nominal,
    )
    limit = figure(prices.nominal_limit)
    cures = {"auto": Option("auto", True), "screen": Command("screen")}
    return [text.format(count=prices.nominal, target=model.target, limit=limit, **cures)]


def _aliases(model: "Model") -> list[str]:
    terms, lines = model.column_map.terms, []
    quiet = repeated_indicators(model)
    aliases = [a for a in model.ols.aliases if a.term not in quiet] if model.ols else []
    for alias in aliases[:MAX_ALIASES]:
        partners = _partners(model, alias)
        if model.absorbed and alias.term in model.absorbed.explained:
            names = _("the effects of {sets}").format(sets=listing(model.absorbed.levels, 20))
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
    """What explains a term. Only its weightiest partners are known, so levels go by category."""
    column_map = model.column_map
    if not alias.partners:
        return list(group.columns) if (group := column_map.absorbed_group) else []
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
    goodness = model.goodness
    if goodness.df_resid == 0 and model.absorbed:
        return [
            _(
                "The effects and terms use up every row, so the fit cannot say how sure it is. "
                "Absorb only columns whose levels each have several rows."
            )
        ]
    if goodness.df_resid == 0:
        return [
            _(
                "There are too few rows for these terms: the fit passes through every row, and "
                "cannot say how sure it is. Use fewer features, or the ridge method."
            )
        ]
    # A panel gives each unit a level on purpose. Its slopes need the rows that the levels leave.
    sizes = (g.stop - g.start for g in model.column_map.groups.values() if g.kind == "levels")
    levels = sum(size for size in sizes if size > FEW_LEVELS)
    slopes = (goodness.rank or 0) - levels
    if not model.absorbed and slopes > 2 and goodness.count - levels < ROWS_PER_TERM * slopes:
        return [
            _(
                "With {rows:,} rows for {count:,} coefficients, the fit may be following noise. "
                "Use fewer features, or the ridge method."
            ).format(rows=goodness.count, count=goodness.rank)
        ]
    return []


def _standard_errors(model: "Model") -> list[str]:
    ols, robust, lines = model.ols, model.noise.robust_covariance, []
    if ols and ols.serial and not model.tuning:  # a tuned model allows for it, and says so
        lines.append(ols.serial.warning())
    if not (ols and model.inference and robust and (estimator := estimator_for(model.settings))):
        return lines
    aliased = {alias.term for alias in ols.aliases}
    unknown = np.flatnonzero(np.isnan(model.inference.std_errors[1:])).tolist()
    if terms := [model.column_map.terms[index] for index in unknown if index not in aliased]:
        text = _(
            "There is no standard error for {terms}: the residuals cannot show it, as when a "
            "term sets one cluster apart from the rest. Do not judge such a term by this fit."
        )
        lines.append(text.format(terms=listing(terms, 4)))
    return lines + estimator.warnings(robust, model.column_map.terms)


def _products_and_factors(model: "Model", candidates: Integers) -> set[int]:
    """Columns that hold a square or a product of others, as age² / 100 does, and those others.

    Such a column's mean is the others' mean product, times a power of ten.
    """
    if not (stats := model.stats) or model.column_map.dense > MAX_SEARCHED:
        return set()
    means, found = stats.mean[:-1], set()
    with np.errstate(all="ignore"):
        products = np.triu(stats.cross[:-1, :-1] / stats.weight + np.outer(means, means))
        for index in candidates.tolist():
            powers = np.log10(products / means[index])
            whole = powers.round()
            matches = (np.abs(powers - whole) < SAME_MEAN) & (np.abs(whole) <= MAX_POWER)
            matches[index] = matches[:, index] = False
            if matches.any():
                found |= {index, *np.argwhere(matches).ravel().tolist()}
    return found


def _collinearity(model: "Model") -> list[str]:
    """Only for columns that stand alone: powers and products overlap by design."""
    if not model.ols or not model.goodness.intercept or not model.goodness.df_resid:
        return []
    uses = [name for term in model.design.terms for name in term.columns]
    high = np.flatnonzero(model.ols.vif[: model.column_map.dense] > HIGH_VIF)
    alone = {
        index.start
        for term, index in model.design.dense_terms
        if len(term.names) == 1 and index.start in high and uses.count(term.columns[0]) == 1
    }
    alone -= _products_and_factors(model, high)
    if not alone:
        return []
    return [
        _(
            "Other terms nearly determine {terms} (VIF above 10). Predictions are not harmed, "
            "but these coefficients are hard to tell apart."
        ).format(terms=listing(model.column_map.terms[index] for index in sorted(alone)))
    ]
