"""What an automatic model of sales saves beside its terms, and what that adds to a prediction."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.auto.dates import latest_date
from fitline.errors import listing
from fitline.io.batch import Batch, Column
from fitline.io.notes import Guess
from fitline.messages import _
from fitline.model.details import Details, Marks
from fitline.spelling import Command, Option
from fitline.valuation.earlier_sales import EarlierSales
from fitline.valuation.typos import mistyped
from fitline.valuation.vocabulary import names_homes

if TYPE_CHECKING:
    from fitline.model.model import Model


@dataclass(frozen=True, eq=False)
class ScreeningSummary:
    """How many rows were screened out. The rule finds them again from the data."""

    counts: dict[str, int]  # by reason
    kept: int  # rows that the rule would have screened, and the user kept
    checksum: int  # of the target's column: row numbers hold only for data with the same one
    columns: tuple[Column, ...]  # by which the prices were judged
    down_weighted: Integers  # indices in the source
    weights: Floats  # of those rows, as a share of the usual weight

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def to_dict(self) -> dict[str, Any]:
        found = {"screened": self.total, "reasons": self.counts, "kept": self.kept}
        return found | {"down_weighted": len(self.down_weighted)}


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
        """A mistyped number counts as missing, and a home with no date is as of the latest sale."""
        typos = mistyped(model, batch) if self.homes else {}
        gaps = {name: np.where(rows, np.nan, batch.numbers[name]) for name, rows in typos.items()}
        batch, marks = self._dated(model, replace(batch, numbers=batch.numbers | gaps))
        return batch, marks | {f"mistyped:{name}": rows for name, rows in typos.items()}

    def _dated(self, model: "Model", batch: Batch) -> tuple[Batch, Marks]:
        """Give undated homes the day of the latest sale, unless some fitted sale had none."""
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
        far = _("{name} is far outside the sales, so it is taken for a typo and counts as missing.")
        return {"as_of_latest": text, "mistyped": far}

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
        kept, dropped = self.screening.kept, self.screening.counts.get("dropped", 0)
        if kept or dropped:
            text = _("You overruled the screening. Rows kept: {kept:,}. Rows dropped: {dropped:,}.")
            lines.append(text.format(kept=kept, dropped=dropped))
        return lines

    def guesses(self) -> list[Guess]:
        counts = {reason: n for reason, n in self.screening.counts.items() if reason != "dropped"}
        text = _(
            "Screened out as not market sales: {reasons}. {screen} lists them, and "
            "{keep_rows} brings any back."
        )
        cures = {"screen": Command("screen"), "keep_rows": Option("keep_rows")}
        what = text.format(reasons=reasons_text(counts), **cures)
        return [Guess("screened", None, Option("screen", False), what)] if counts else []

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


def are_homes(model: "Model") -> bool:
    """Return what an automatic fit judged. A plain fit judged nothing, so its names decide."""
    return details.homes if (details := HomeDetails.of(model)) else names_homes(model.design)


def sale_date(model: "Model") -> str | None:
    """Return the column that dates a sale, where others may date such things as the building."""
    means = {name: extent.mean for name, extent in model.column_stats.extents.items()}
    return latest_date(model.design.columns, means)


def reason_text(reason: str) -> str:
    return {
        "nominal": _("nominal price"),
        "bulk": _("one price for several parcels"),
        "too_low": _("far below any plausible value"),
        "too_high": _("far above any plausible value"),
        "dropped": _("dropped by you"),
        "down_weighted": _("far from the fit, so given less weight"),
    }[reason]


def reasons_text(counts: dict[str, int]) -> str:
    return listing(f"{reason_text(reason)} ({count:,})" for reason, count in counts.items())
