"""What an automatic model of sales saves beside its terms, and what that adds to a prediction."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats
from fitline.io.batch import Batch, Column
from fitline.messages import _
from fitline.model.details import Details, Marks
from fitline.spelling import Option
from fitline.valuation.dates import sale_date
from fitline.valuation.earlier_sales import EarlierSales
from fitline.valuation.screening.results import ScreeningSummary

if TYPE_CHECKING:
    from fitline.model.model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class HomeDetails(Details):
    """Whether the rows were taken for homes, which were screened out, and what resales told."""

    tag = "homes"

    homes: bool
    screening: ScreeningSummary
    earlier: EarlierSales | None = None
    idle_parcel: str | None = None  # a column named as the parcel's, whose resales told nothing

    @property
    def optional_columns(self) -> tuple[Column, ...]:
        return (self.earlier.column,) if self.earlier else ()

    def prepared(self, model: "Model", batch: Batch) -> tuple[Batch, Marks]:
        """A home with no date is priced as of the latest sale, unless some fitted sale had none."""
        extents, name = model.column_stats.extents, sale_date(model)
        if not (self.homes and name) or extents[name].count < extents[model.target].count:
            return batch, {}
        undated = np.isnan(batch.numbers[name])
        dates = {name: np.where(undated, extents[name].high, batch.numbers[name])}
        return replace(batch, numbers=batch.numbers | dates), {f"as_of_latest:{name}": undated}

    def premium(self, batch: Batch) -> Floats | float:
        return self.earlier.premium(batch) if self.earlier else 0.0

    def flag_texts(self) -> dict[str, str]:
        text = _("With no {name}, this is the value on the day of the latest sale.")
        return {"as_of_latest": text}

    def opening(self) -> list[str]:
        text = _("The rows are not taken for sales of homes. If they are, use {cure}.")
        if self.homes:
            text = _("The rows are taken for sales of homes. If they are not, use {cure}.")
        return [text.format(cure=Option("homes", not self.homes))]

    def describe(self) -> list[str]:
        lines = []
        if self.earlier:
            text = _("A parcel's earlier sale, by {column}, as {count:,} resales showed its worth.")
            lines.append(text.format(column=self.earlier.column.name, count=self.earlier.resales))
        return lines + self.screening.describe()

    def warnings(self) -> list[str]:
        text = _("Earlier sales are not used: too few resales by {name} show what they tell.")
        return [text.format(name=self.idle_parcel)] if self.idle_parcel else []

    def to_dict(self) -> dict[str, Any]:
        earlier = self.earlier and {
            "column": self.earlier.column.name,
            "resales": self.earlier.resales,
            "premiums": list(self.earlier.premiums),
        }
        return vars(self) | {"screening": self.screening.to_dict(), "earlier": earlier}

    def added_keys(self) -> dict[str, dict[str, Any]]:
        return {"auto": self.to_dict()}
