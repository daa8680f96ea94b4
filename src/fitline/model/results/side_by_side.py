"""Several models in one table, as papers print them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.formatting import figure
from fitline.messages import _
from fitline.model import outline
from fitline.model.display import Summary
from fitline.model.results.anova import given_models
from fitline.model.results.coefficients import index_of
from fitline.model.results.table import Cells, ResultTable
from fitline.model.results.terms import INTERCEPT, estimate_names, formula_terms
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

STARS = {"***": 0.001, "**": 0.01, "*": 0.05}
LISTED_LEVELS = 12  # a larger category gets one line, which says which models have it


@dataclass(frozen=True, repr=False)
class SideBySide(ResultTable):
    """A column for each model, with each standard error under its coefficient."""

    models: tuple["Model", ...]
    names: tuple[str, ...]
    terms: Sequence[str] | None
    digits: int
    stars: bool

    def cells(self) -> Cells:
        targets = [model.design.target_term.names[0] for model in self.models]
        cells = [["", *self.names], [_("Target"), *targets]]
        for term in self._shown:
            found = [table.get(term) for table in self._tables]
            label = _("(intercept)") if term == INTERCEPT else term
            cells.append([label, *(self._estimate(row) if row else "" for row in found)])
            errors = [row and row["std_error"] for row in found]
            if any(errors):
                cells.append(["", *(f"({figure(e, self.digits)})" if e else "" for e in errors)])
        for label in dict.fromkeys(label for sets in self._sets for label in sets):
            cells.append([label, *(_("Yes") if label in sets else "" for sets in self._sets)])
        fits = [model.goodness for model in self.models]
        cells.append([_("Rows"), *(f"{fit.count:,}" for fit in fits)])
        measures = {"R²": "r2", _("Adjusted R²"): "adjusted_r2"}
        measures |= (
            {_("Within R²"): "within_r2"} if any(m.design.absorbed for m in self.models) else {}
        )
        for label, name in measures.items():
            values = [getattr(fit, name) for fit in fits]
            cells.append([label, *("" if value is None else f"{value:.3f}" for value in values)])
        return cells

    def notes(self) -> list[str]:
        if not any(model.inference for model in self.models):
            return []
        notes = [_("Standard errors are in brackets.")]
        if self.stars:
            notes[0] += " " + ", ".join(f"{s} p < {p}" for s, p in reversed(STARS.items()))
        kinds = [outline.kind_of_errors(model) for model in self.models]
        if all(kind == kinds[0] for kind in kinds):
            return notes + kinds[0]
        pairs = zip(self.names, kinds, strict=True)
        return notes + [f"{name} {line}" for name, kind in pairs for line in kind]

    def columns(self) -> dict[str, list[Any]]:
        """In long form: a row for each model and term."""
        pairs = zip(self.names, self._tables, strict=True)
        rows = [
            table[term] | {"model": name}
            for name, table in pairs
            for term in self._shown
            if term in table
        ]
        keys = ("term", "model", "coefficient", "std_error", "p_value")
        return {key: [row[key] for row in rows] for key in keys}

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "name": name,
                "target": model.target,
                "rows_used": model.goodness.count,
                "r2": model.r2,
                "adjusted_r2": model.goodness.adjusted_r2,
                "within_r2": model.goodness.within_r2,
                "absorbed": model.traits.levels,
            }
            for name, model in zip(self.names, self.models, strict=True)
        ]
        return {"models": models} | super().to_dict()

    @cached_property
    def _tables(self) -> list[dict[str, dict[str, Any]]]:
        """By model, the row of each term that it estimated."""
        return [{row["term"]: row for row in Summary(model).records()} for model in self.models]

    @cached_property
    def _sets(self) -> list[dict[str, list[str]]]:
        """By model, what gets one line: each large category, with its terms, and
        the sets of absorbed effects.
        """
        sets: list[dict[str, list[str]]] = []
        for model in self.models:
            names, terms = estimate_names(model), [] if self.terms else formula_terms(model)
            many = (term for term in terms if len(term.indices) > LISTED_LEVELS)
            large = {term.label: [names[index] for index in term.indices] for term in many}
            effects = (_("Effects of {name}").format(name=name) for name in model.traits.levels)
            sets.append(large | {label: [] for label in effects})
        return sets

    @cached_property
    def _shown(self) -> list[str]:
        known = list(dict.fromkeys(term for table in self._tables for term in table))
        if self.terms:
            return [known[index_of(term, known)] for term in self.terms]
        hidden = {term for sets in self._sets for terms in sets.values() for term in terms}
        return sorted((term for term in known if term not in hidden), key=INTERCEPT.__ne__)

    def _estimate(self, row: dict[str, Any]) -> str:
        p = row["p_value"] if self.stars else None
        stars = next((s for s, limit in STARS.items() if p is not None and p < limit), "")
        return figure(row["coefficient"], self.digits) + stars


def side_by_side(
    *models: "Model",
    names: Sequence[str] | None = None,
    terms: Sequence[str] | str | None = None,
    digits: int = 4,
    stars: bool = True,
) -> SideBySide:
    """Models as the columns of one table. It prints, and has `to_latex`, `to_markdown`, `to_html`.

    names: the columns' headings; (1), (2), … by default.
    terms: the rows to show, in this order. By default all, with one line for a large category.
    digits, stars: significant digits, and whether to mark p under 0.05, 0.01 and 0.001.
    """
    models = given_models(models)
    headings = tuple(map(str, names or (f"({n})" for n in range(1, len(models) + 1))))
    if len(headings) != len(models):
        text = _("{option} needs a name for each of the {count} models.")
        raise FitlineError(text, option=Option("names"), count=len(models))
    if digits not in range(1, 18):
        text = _("{option} needs a whole number from 1 to 17.")
        raise FitlineError(text, option=Option("digits"))
    table = SideBySide(
        models, headings, [terms] if isinstance(terms, str) else terms, digits, stars
    )
    table.cells()  # an unknown term is refused now, not when the table is shown
    return table
