"""Analysis of variance: of nested models, or of one model by term."""

import math
from dataclasses import dataclass
from itertools import pairwise
from textwrap import shorten
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fitline.design.design import Factor
from fitline.errors import FitlineError, listing
from fitline.formatting import figure, probability
from fitline.inference.statistics import f_p_value
from fitline.messages import _
from fitline.model import outline
from fitline.model.results.coefficients import covariance_of, too_many
from fitline.model.results.sum_contrasts import sum_contrasts
from fitline.model.results.table import Cells, ResultTable
from fitline.model.results.terms import (
    INTERCEPT,
    aliased,
    estimate_names,
    estimates,
    formula_terms,
    in_formula_order,
)
from fitline.model.results.wald import Orthonormal
from fitline.spelling import Command, Option

if TYPE_CHECKING:
    from fitline.model.model import Model

SAME_SUM = 1e-8  # two sums over the same rows agree to this share
WIDEST = 80  # characters; a longer formula is cut short to name its model


class AnovaRow(NamedTuple):
    name: str
    df: int | None = None
    sum_of_squares: float | None = None
    f: float | None = None
    p_value: float | None = None
    df_resid: int | None = None
    rss: float | None = None


@dataclass(frozen=True, repr=False)
class Anova(ResultTable):
    """A row for each model or term. `f` and `p_value` are those of the last test."""

    rows: list[AnovaRow]
    by_term: bool
    remarks: list[str]

    @property
    def f(self) -> float | None:
        return self._last.f

    @property
    def p_value(self) -> float | None:
        return self._last.p_value

    def cells(self) -> Cells:
        head = [_("Term") if self.by_term else _("Model"), _("Df"), _("Sum of squares"), "F", "p"]
        cells = [[*head, _("Residual df"), "RSS"]]
        for name, df, squares, f, p, df_resid, rss in self.rows:
            test = [figure(df, 15), figure(squares, 6), figure(f, 4), probability(p)]
            cells.append([name, *test, figure(df_resid, 15), figure(rss, 6)])
        return [row[: len(head)] if self.by_term else row for row in cells]

    def notes(self) -> list[str]:
        return self.remarks

    def columns(self) -> dict[str, list[Any]]:
        names = [
            "term" if self.by_term else "model",
            *AnovaRow._fields[1 : 5 if self.by_term else 7],
        ]
        return {name: [row[index] for row in self.rows] for index, name in enumerate(names)}

    def to_dict(self) -> dict[str, Any]:
        return {"f": self.f, "p_value": self.p_value} | super().to_dict()

    @property
    def _last(self) -> AnovaRow:
        return self.rows[-2 if self.by_term else -1]


def anova(*models: "Model", type: int | None = None) -> Anova:
    """F tests between nested models, or of each term of one model, under the model's own errors.

    With one model, `type=1` (the default) adds the terms in the formula's order, as R does,
    `type=2` tests each term after all others but those that contain it, and `type=3` after all,
    with sum-to-zero contrasts as in SAS and SPSS.
    """
    models = given_models(models)
    if type not in (None, 1, 2, 3) or (type and len(models) > 1):
        text = _("{option} can be 1, 2 or 3, and is for the terms of one model.")
        raise FitlineError(text, option=Option("type"))
    return _by_term(models[0], type or 1) if len(models) == 1 else _nested(models)


def given_models(models: tuple[Any, ...]) -> tuple["Model", ...]:
    """The models among a call's arguments, which may also be one list of them."""
    from fitline.model.model import Model

    if len(models) == 1 and isinstance(models[0], list | tuple):
        models = tuple(models[0])
    if not models or not all(isinstance(model, Model) for model in models):
        raise FitlineError(_("Give one or more fitted models, from fitline.fit or fitline.load."))
    return models


def _by_term(model: "Model", kind: int) -> Anova:
    covariance_of(model)
    terms, left_out = formula_terms(model), aliased(model)
    kept = [(term, [index for index in term.indices if index not in left_out]) for term in terms]
    if not any(own for _term, own in kept):
        raise FitlineError(_("The model has no term to test."))
    if kind == 1:
        # Freed of the later terms, a term's hypothesis is that of the model that ends with it.
        tests = _tests(model, [own for _term, own in reversed(kept)])[::-1]
        remarks = [_("Each term is added to those above it (type 1).")]
    elif kind == 3:
        tests = [_tests(model, [own], summed=term.factors)[0] for term, own in kept]
        remarks = [_("Each term is added to all the others, with sum-to-zero contrasts (type 3).")]
    else:
        tests = []
        for term, own in kept:
            containing = [i for other, its in kept if term.factors < other.factors for i in its]
            tests.append(_tests(model, [containing if term.factors else [], own])[1])
        remarks = [_("Each term is added to all that do not contain it (type 2).")]
    rows = [test._replace(name=term.label) for term, test in zip(terms, tests, strict=True)]
    rows.append(AnovaRow(_("Residuals"), model.goodness.df_resid, _rss(model)))
    if left_out:
        names = listing(estimate_names(model)[index] for index in sorted(left_out))
        remarks.append(_("Left out, since other terms explain them: {terms}.").format(terms=names))
    return Anova(rows, True, remarks + outline.kind_of_errors(model))


def _tests(
    model: "Model", blocks: list[list[int]], summed: frozenset[Factor] = frozenset()
) -> list[AnovaRow]:
    """For each block, the test that its estimates are zero once the blocks before it are.

    With the factors of their term as `summed`, they are taken under sum-to-zero contrasts.
    """
    covariance, order = covariance_of(model), [index for block in blocks for index in block]
    if too_many(model, len(order)):
        text = _("There are too many coefficients to test at once: {count:,}. Test fewer.")
        raise FitlineError(text, count=len(order))
    if not order:
        return [AnovaRow("", 0)] * len(blocks)
    contrasts = sum_contrasts(model, summed, order)
    freed = Orthonormal.of(covariance, contrasts, contrasts @ estimates(model))
    rows, stop, unknown = [], 0, np.isnan(covariance.variances())
    for block in blocks:
        part, stop = slice(stop, stop + len(block)), stop + len(block)
        f = freed.f(part) if block and not contrasts[part, unknown].any() else None
        squares = None if _rss(model) is None else float(np.sum(freed.values[part] ** 2))
        rows.append(AnovaRow("", len(block), squares, f, f_p_value(f, len(block), covariance.df)))
    return rows


def _nested(given: tuple["Model", ...]) -> Anova:
    largest = max(given, key=_rank)
    scale, df_resid = covariance_of(largest).scale, covariance_of(largest).df
    numbered = sorted(enumerate(given, 1), key=lambda pair: _rank(pair[1]))
    rows, remarks = [AnovaRow("")], outline.kind_of_errors(largest)
    for (first, small), (second, large) in pairwise(numbered):
        added, df = _added(small, large), _rank(large) - _rank(small)
        robust = covariance_of(large).robust
        # Each model weighs its filled rows in its own way, so their sums of squares don't compare.
        is_filled = _has_filled_rows(small) or _has_filled_rows(large)
        by_wald = robust or is_filled or _rss(large) is None
        _check_nested(small, large, first, second, by_name=added is not None or not by_wald)
        if by_wald and small.goodness.absorbed_rank != large.goodness.absorbed_rank:
            text = _("Robust errors cannot test absorbed effects. Fit both with classical errors.")
            raise FitlineError(text)
        if by_wald:
            rows.append(_tests(large, [added or []])[0])
            continue
        squares = max(small.goodness.rss - large.goodness.rss, 0)
        f = squares / df / scale if scale else None
        rows.append(AnovaRow("", df, squares, f, f_p_value(f, df, df_resid)))
        if added is None:
            text = _(
                "The test holds only if model {second}'s terms can form all of model {first}'s."
            )
            remarks.append(text.format(first=first, second=second))
    rows = [
        row._replace(name=f"({n}) {_formula(m)}", df_resid=m.goodness.df_resid, rss=_rss(m))
        for row, (n, m) in zip(rows, numbered, strict=True)
    ]
    return Anova(rows, False, remarks)


def _added(small: "Model", large: "Model") -> list[int] | None:
    """The estimates that only the large model has; None if the small one has others too."""
    old, new = (_estimated(model) for model in (small, large))
    # Absorbed effects hold a constant.
    had = old.keys() - {INTERCEPT} if large.design.absorbed else old.keys()
    sets, more_sets = (set(map(frozenset, model.design.absorbed)) for model in (small, large))
    is_within = had <= new.keys() and sets <= more_sets
    return [new[name] for name in new if name not in old] if is_within else None


def _estimated(model: "Model") -> dict[str, int]:
    names, unknown = estimate_names(model), aliased(model)
    return {names[index]: index for index in in_formula_order(model) if index not in unknown}


def _has_filled_rows(model: "Model") -> bool:
    return bool(model.design.imputer and model.design.imputer.mean_weight < 1)


def _same_rows(small: "Model", large: "Model") -> bool:
    a, b = small.goodness, large.goodness
    if _has_filled_rows(small) or _has_filled_rows(large):
        return _outline_of_rows(small) == _outline_of_rows(large)
    same_total = a.intercept != b.intercept or math.isclose(a.tss, b.tss, rel_tol=SAME_SUM)
    return a.count == b.count and same_total and math.isclose(a.weight, b.weight, rel_tol=SAME_SUM)


def _outline_of_rows(model: "Model") -> tuple[Any, ...]:
    """What a model keeps of its rows that does not depend on how it weighed them."""
    target, settings = model.column_stats.extents[model.target], model.settings
    held_out = settings.test_size and (settings.seed, settings.test_latest)
    return target.count, target.low, target.high, settings.weights, settings.where, held_out


def _loss(model: "Model") -> Any:
    """What the model's method minimises, for comparing with another's."""
    quantile = getattr(model.details, "quantile", None)
    return None if model.goodness.least_squares else (model.settings.method, quantile)


def _check_nested(small: "Model", large: "Model", first: int, second: int, by_name: bool) -> None:
    """Refuse two models that no F test compares. `first` and `second` are their numbers."""
    a, b = small.goodness, large.goodness
    same_weights = math.isclose(a.weight, b.weight, rel_tol=SAME_SUM)
    if small.design.target_term.names != large.design.target_term.names:
        text = _("Models {first} and {second} have different targets, so no F test compares them.")
    elif _loss(small) != _loss(large):
        text = _("Models {first} and {second} minimise different losses. Fit both by one method.")
    elif not _same_rows(small, large):
        text = _(
            "Models {first} and {second} were fitted on different rows or weights ({rows:,} and "
            "{others:,} rows). Fit both on the same rows, or give the added terms to {test}, "
            "which needs only the larger model."
        )
    elif (
        not by_name
        or _rank(small) == _rank(large)
        or not small.features.keys() <= large.features.keys()
        or (_rss(large) is not None and same_weights and b.rss > a.rss + SAME_SUM * a.tss)
    ):
        text = _(
            "Models {first} and {second} are not nested: the larger must have every term of the "
            "smaller, and more. Compare them by AIC or on held-out rows instead."
        )
    else:
        return
    counts = {"rows": a.count, "others": b.count}
    raise FitlineError(text, first=first, second=second, test=Command("test"), **counts)


def _rank(model: "Model") -> int:
    covariance_of(model)
    return model.goodness.rank or 0


def _rss(model: "Model") -> float | None:
    """The residual sum of squares, or None for a method that does not minimise it."""
    return model.goodness.rss if model.goodness.least_squares else None


def _formula(model: "Model") -> str:
    """The model's name in the table: its formula, cut short if it is long."""
    written = model.settings.formula or f"{model.target} ~ {' + '.join(model.features)}"
    return shorten(written, WIDEST, placeholder=" …")
