"""The covariance of a model's estimates: `Model.vcov`, and what the tests of hypotheses share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fitline.arrays import Floats
from fitline.errors import FitlineError, suggestion
from fitline.formatting import figure
from fitline.inference.covariance import Covariance
from fitline.messages import _
from fitline.model.results.table import Cells, ResultTable, json_data
from fitline.model.results.terms import INTERCEPT, estimate_names, in_formula_order
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.model.model import Model

MAX_CONTRASTS = 3_000  # tested at once; the work grows with their cube
MAX_CONTRAST_CELLS = 30_000_000  # contrasts times terms, which are held as one dense matrix


class TermTable(ResultTable):
    """A result whose rows are found by their term, as in `table["area"]["p_value"]`."""

    __iter__ = None  # or Python would iterate by asking for the terms 0, 1, …

    def __getitem__(self, term: str) -> dict[str, Any]:
        rows = self.records()
        return rows[index_of(term, [row["term"] for row in rows])]


@dataclass(frozen=True, eq=False, repr=False)
class CovarianceMatrix(ResultTable, NDArrayOperatorsMixin):
    """The estimates' covariance. It works as an array, and takes names: `vcov["area", "age"]`."""

    terms: list[str]
    values: Floats

    def cells(self) -> Cells:
        rows = zip(self.terms, self.values.tolist(), strict=True)
        return [["", *self.terms], *([name, *map(figure, row)] for name, row in rows)]

    def columns(self) -> dict[str, Any]:
        return {"": self.terms} | dict(zip(self.terms, self.values.T, strict=True))

    def to_dict(self) -> dict[str, Any]:
        return {"terms": self.terms, "matrix": json_data(self.values)}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.terms)

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        return self.values[
            tuple(index_of(k, self.terms) if isinstance(k, str) else k for k in keys)
        ]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)


def vcov(model: "Model", terms: Sequence[str] | str | None = None) -> CovarianceMatrix:
    covariance, names, order = covariance_of(model), estimate_names(model), in_formula_order(model)
    if terms is not None:
        order = [index_of(term, names) for term in ([terms] if isinstance(terms, str) else terms)]
    if too_many(model, len(order)):
        raise FitlineError(
            _("A matrix for {count:,} terms is too large. Name the ones you need with {option}."),
            count=len(order),
            option=Option("terms"),
        )
    values = covariance.matrix(picking(model, order))
    unknown = np.isnan(covariance.variances()[order])
    values[unknown | unknown[:, None]] = np.nan
    return CovarianceMatrix([names[index] for index in order], values)


def covariance_of(model: "Model") -> Covariance:
    """The covariance behind the model's standard errors, or a refusal if it shows none."""
    inference = model.layout_inference
    if not inference or not inference.covariance or not inference.df:
        raise FitlineError(
            _(
                "This model has no covariance matrix, so it cannot test hypotheses. That needs "
                "more rows than terms, and terms that were fixed beforehand: no penalty, "
                "selection or tuning. Fit such a model by least squares."
            )
        )
    return inference.covariance


def picking(model: "Model", indices: Sequence[int]) -> Floats:
    """The contrasts that pick these estimates."""
    contrasts = np.zeros((len(indices), 1 + len(model.coef)))
    contrasts[np.arange(len(indices)), indices] = 1
    return contrasts


def too_many(model: "Model", contrasts: int) -> bool:
    """Whether so many contrasts are too many to work on at once."""
    return contrasts > MAX_CONTRASTS or contrasts * len(model.coef) > MAX_CONTRAST_CELLS


def index_of(name: str, names: list[str]) -> int:
    """The index of a term that a user named. The intercept has several spellings."""
    for spelling in (name, INTERCEPT if name.strip("()").lower() == "intercept" else name):
        if spelling in names:
            return names.index(spelling)
    text = _("There is no term {name!r}. {hint}")
    raise FitlineError(text, name=name, hint=suggestion(name, names))
