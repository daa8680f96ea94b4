"""What an automatic model of sales saves beside its terms, and what that adds to a prediction."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True, kw_only=True)
class SaleRoles:
    """What the columns of a file of sales mean. `roles.find_roles` finds them.

    A role that the model does not fit holds whole columns, which say how to read them again.
    """

    date: str | None = None
    place: tuple[str, ...] = ()
    size: str | None = None
    parcel: tuple[Column, ...] = ()  # together they name a property: its number, or its address
    address: tuple[Column, ...] = ()  # the parts of one, in the order in which it is written
    building: tuple[str, ...] = ()  # a street and a block, if the two together are a place
    deed: tuple[Column, ...] = ()
    arms_length: dict[str, str] = field(default_factory=dict)  # a level for each column of terms
    assessed: Column | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the roles by the names of the options that overrule them."""
        return {
            "sale_date": self.date,
            "place": list(self.place),
            "size": self.size,
            "parcel": names_of(self.parcel),
            "deed": names_of(self.deed),
            "arms_length": self.arms_length,
            "assessed": self.assessed and self.assessed.name,
        }

    def describe(self) -> list[str]:
        """Return a line for each role, with the option that overrules it."""
        titles = {
            "sale_date": _("Date of sale ({option}): {names}"),
            "place": _("Place ({option}): {names}"),
            "size": _("Size ({option}): {names}"),
            "parcel": _("Property ({option}): {names}"),
            "deed": _("Deed ({option}): {names}"),
            "arms_length": _("At arm's length ({option}): {names}"),
            "assessed": _("Old assessment ({option}): {names}"),
        }
        terms = [f"{name}={level}" for name, level in self.arms_length.items()]
        lines = []
        for role, found in (self.to_dict() | {"arms_length": terms}).items():
            names = listing(found) if isinstance(found, list) else found
            lines.append(titles[role].format(option=Option(role), names=names or "—"))
        return lines


@dataclass(frozen=True, eq=False)
class ScreeningSummary:
    """How many rows were screened out. The rule finds them again from the data."""

    counts: dict[str, int]  # by reason
    kept: int  # rows that the rule would have screened, and the user kept
    checksum: int  # of the target's column: row numbers hold only for data with the same one
    columns: tuple[Column, ...]  # by which the prices were judged
    down_weighted: Integers  # indices in the source
    weights: Floats  # of those rows, as a share of the usual weight

    def to_dict(self) -> dict[str, Any]:
        found = {"screened": sum(self.counts.values()), "reasons": self.counts, "kept": self.kept}
        return found | {"down_weighted": len(self.down_weighted)}


@dataclass(frozen=True, eq=False, kw_only=True)
class HomeDetails(Details):
    """How the table was understood, which rows were screened out, and what resales told."""

    tag = "homes"

    homes: bool
    screening: ScreeningSummary
    roles: SaleRoles | None = None  # None in a model of format 2
    earlier: EarlierSales | None = None
    idle_parcel: str | None = None  # a column named as the parcel's, whose resales told nothing

    @property
    def optional_columns(self) -> tuple[Column, ...]:
        return self.roles.parcel if self.roles else self.earlier.columns if self.earlier else ()

    def prepared(self, model: "Model", batch: Batch) -> tuple[Batch, Marks]:
        """A mistyped number counts as missing, and a home with no date is as of the latest sale."""
        if self.roles and (imputer := model.design.imputer):
            batch = imputer.settled(batch)  # a street that the postcode gives completes an address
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
        roles = self.roles.describe() if self.roles and self.homes else []
        return [text.format(cure=Option("homes", not self.homes)), *roles]

    def describe(self) -> list[str]:
        lines = []
        if self.earlier:
            text = _("A parcel's earlier sale, by {column}, as {count:,} resales showed its worth.")
            names = listing(names_of(self.earlier.columns))
            lines.append(text.format(column=names, count=self.earlier.resales))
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
            "column": ", ".join(names_of(self.earlier.columns)),
            "resales": self.earlier.resales,
            "premiums": list(self.earlier.premiums),
        }
        parts = {"screening": self.screening.to_dict(), "earlier": earlier}
        return vars(self) | parts | {"roles": self.roles and self.roles.to_dict()}

    def added_keys(self) -> dict[str, dict[str, Any]]:
        return {"auto": self.to_dict()}


def are_homes(model: "Model") -> bool:
    """Return what an automatic fit judged. A plain fit judged nothing, so its names decide."""
    return details.homes if (details := HomeDetails.of(model)) else names_homes(model.design)


def roles_of(model: "Model") -> SaleRoles:
    """Return the roles that the model saved. One that saved none has only a date: its latest."""
    if (details := HomeDetails.of(model)) and details.roles:
        return details.roles
    means = {name: extent.mean for name, extent in model.column_stats.extents.items()}
    parcel = details.optional_columns if details else ()
    return SaleRoles(date=latest_date(model.design.columns, means), parcel=parcel)


def sale_date(model: "Model") -> str | None:
    """Return the column that dates a sale, where others may date such things as the building."""
    return roles_of(model).date


def names_of(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def reason_text(reason: str) -> str:
    return {
        "nominal": _("nominal price"),
        "bulk": _("one price for several parcels"),
        "too_low": _("far below any plausible value"),
        "too_high": _("far above any plausible value"),
        "same_deed": _("a further row of one deed"),
        "dropped": _("dropped by you"),
        "down_weighted": _("far from the fit, so given less weight"),
    }[reason]


def reasons_text(counts: dict[str, int]) -> str:
    return listing(f"{reason_text(reason)} ({count:,})" for reason, count in counts.items())
