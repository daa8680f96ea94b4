"""A model's summary: which sentences and tables it has, and in what order."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.inference.statistics import COLUMNS
from fitline.messages import _
from fitline.model import outline
from fitline.model.effects import effects_table
from fitline.model.guesses import guesses_of
from fitline.model.prediction import Request
from fitline.model.results.coefficients import TermTable
from fitline.model.results.table import Cells, Section
from fitline.model.results.terms import estimate_names, in_formula_order, reported

if TYPE_CHECKING:
    from fitline.model.model import Model

SHOWN_TERMS = 40  # when a model is printed: about a screenful
SUMMARY_TERMS = 300  # in `summary()`; its frames and JSON have them all


@dataclass(frozen=True, repr=False)
class Summary(TermTable):
    """Prints all that is known of a model. As a table or a frame, it is the coefficients."""

    model: "Model"
    level: float = 0.95

    def __post_init__(self) -> None:
        Request(self.level)  # refuses a level that is none

    def cells(self) -> Cells:
        return outline.coefficient_table(self.model, SUMMARY_TERMS, self.level)

    def notes(self) -> list[str]:
        model = self.model
        absorbed = model.traits.describe() if model.design.absorbed else []
        return absorbed + outline.fit_statistics(model) + _warning_lines(model)

    def sections(self) -> list[Section]:
        return sections_of(self.model, SUMMARY_TERMS, self.level)

    def columns(self) -> dict[str, Any]:
        model, order = self.model, in_formula_order(self.model)
        names = np.array(estimate_names(model), object)
        unknown = dict.fromkeys(COLUMNS, np.full(len(names), np.nan))
        columns = {"term": names, "coefficient": reported(model)}
        columns |= model.layout_inference.columns(self.level) if model.layout_inference else unknown
        return {name: values[order].tolist() for name, values in columns.items()}

    def to_dict(self) -> dict[str, Any]:
        return self.model.to_dict() | {"level": self.level, "rows": self.records()}


def sections_of(model: "Model", most: int = SHOWN_TERMS, level: float = 0.95) -> list[Any]:
    """The summary's sections. Guesses about the data are the first, and other warnings the last."""
    warnings, guesses = _warning_lines(model), len(guesses_of(model))
    return [
        warnings[:guesses],
        [line for part in model.parts for line in part.opening()],
        [outline.equation(model), *outline.headline(model)],
        outline.coefficient_table(model, most, level)
        if model.lists_terms
        else model.traits.table() or effects_table(model, most),
        outline.fit_statistics(model) + outline.reading_of_terms(model),
        model.validation.table() if model.validation else [],
        outline.accounting(model),
        warnings[guesses:],
    ]


def _warning_lines(model: "Model") -> list[str]:
    return [_("Warning: {text}").format(text=text) for text in model.warnings]
