"""What automatic fitting chose, and how much that gained over plain least squares."""

from dataclasses import asdict, dataclass, field
from typing import Any

from fitline.errors import listing
from fitline.formatting import figure
from fitline.messages import _, ngettext
from fitline.model.details import Details
from fitline.model.results.table import json_data
from fitline.model.scores import MAX_PERCENT
from fitline.spelling import Option

LISTED_COLUMNS = 14  # in one sentence
FEW_ROWS = 30  # below this, a model keeps to lines and levels
CLEAR_LOSS = 0.1  # of the error; a smaller loss to a plain fit may be chance
MIN_GAIN = 0.005  # of the error; a smaller gain is not worth a model that is harder to read


@dataclass(frozen=True)
class HeldOutErrors:
    """Errors in the target's own units, on rows that the fit did not see."""

    rmse: float
    median_percent: float | None  # None unless every target is positive


@dataclass(frozen=True)
class Ingredient:
    """One kind of term, and the columns that it was built from."""

    kind: str  # a key of `_sentences()`
    columns: tuple[str, ...]


@dataclass(frozen=True)
class AutoDetails(Details):
    """The record of one automatic fit."""

    tag = implied_method = "auto"
    lists_terms = False
    predicts_medians = describes_repeats = assumes_columns = True

    transform: str  # "plain", "sqrt" or "log"
    ingredients: tuple[Ingredient, ...]
    errors: HeldOutErrors
    plain_errors: HeldOutErrors  # least squares on the raw columns, on the same rows
    rows: int  # how many rows the choice was made on
    repeats: int  # copies of those rows, which count for nothing
    outliers: int  # rows among them that count for little
    crowded: tuple[str, ...] = ()  # categories left out for their number of levels
    unfitted_levels: dict[str, int] = field(default_factory=dict)  # likewise, the rarest levels
    directions: dict[str, int] = field(default_factory=dict)  # 1: never falls; −1: never rises
    codes: tuple[str, ...] = ()  # numbers that name something, and have no effect per unit
    date: str | None = None  # the column that the index follows
    district: str | None = None  # the one that divides the map, and may have local trends

    @property
    def gain(self) -> float:
        """The share of plain least squares' error that is gone: median if known, else RMSE."""
        ours, plain = self.errors.median_percent, self.plain_errors.median_percent
        if ours is None or plain is None:
            ours, plain = self.errors.rmse, self.plain_errors.rmse
        return 1 - ours / plain if plain else 0.0

    @property
    def clear_gain(self) -> float:
        """The gain, or zero if it is too small either way to choose a model by."""
        return self.gain if abs(self.gain) >= MIN_GAIN else 0.0

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return dict(json_data(asdict(self)), gain=self.gain)

    def describe(self) -> list[str]:
        """Sentences that say what was chosen and what it gained."""
        sentences = _sentences()
        lines = [sentences[self.transform]]
        named = {ingredient.kind: ingredient.columns for ingredient in self.ingredients} | {
            "codes": self.codes,
            "rising": [name for name, sign in self.directions.items() if sign > 0],
            "falling": [name for name, sign in self.directions.items() if sign < 0],
        }
        for kind, names in named.items():
            if names:
                lines.append(sentences[kind].format(columns=listing(names, LISTED_COLUMNS)))
        if self.outliers:
            lines.append(
                ngettext(
                    "{count:,} row lies far from the fit and counts for little.",
                    "{count:,} rows lie far from the fit and count for little.",
                    self.outliers,
                ).format(count=self.outliers)
            )
        if self.repeats:
            lines.append(
                ngettext(
                    "{count:,} repeated row was counted once, in fitting and in validation.",
                    "{count:,} repeated rows were counted once, in fitting and in validation.",
                    self.repeats,
                ).format(count=self.repeats)
            )
        return [*lines, self._comparison()]

    def warnings(self) -> list[str]:
        """What a reader must know before relying on the model."""
        lines = []
        if self.crowded:
            lines.append(
                _("Left out {columns}: the categories have too many levels between them.").format(
                    columns=", ".join(self.crowded)
                )
            )
        for name, count in self.unfitted_levels.items():
            text = _("{name} has too many levels. The rarest {count:,} count as average ones.")
            lines.append(text.format(name=name, count=count))
        if self.gain < -CLEAR_LOSS and self.errors.rmse > self.plain_errors.rmse:
            lines.append(
                _("Plain least squares did better on held-out rows. Fit without {auto}.").format(
                    auto=Option("auto", True)
                )
            )
        if self.rows < FEW_ROWS:
            lines.append(
                _(
                    "With only {rows} rows, no curves or interactions were tried, "
                    "and the intervals are rough."
                ).format(rows=self.rows)
            )
        return lines

    def _comparison(self) -> str:
        """One measure of error: a percentage where that means something."""
        ours, plain = self.errors, self.plain_errors
        if max(e.median_percent or MAX_PERCENT for e in (ours, plain)) >= MAX_PERCENT:
            text = _(
                "On {rows:,} rows, each held out in turn, RMSE is {ours} against "
                "{plain} for plain least squares."
            )
            return text.format(
                rows=self.rows, ours=figure(ours.rmse, 4), plain=figure(plain.rmse, 4)
            )
        return _(
            "On {rows:,} rows, each held out in turn, the median error is {ours:.1f}% against "
            "{plain:.1f}% for plain least squares."
        ).format(rows=self.rows, ours=ours.median_percent, plain=plain.median_percent)


def _sentences() -> dict[str, str]:
    return {
        "plain": _("The target is modelled as it is."),
        "sqrt": _("The square root of the target is modelled."),
        "log": _("The logarithm of the target is modelled."),
        "lines": _("Straight lines: {columns}."),
        "curves": _("Curves: {columns}."),
        "levels": _("An effect for each level, shrunken where rows are few: {columns}."),
        "interactions": _("Interactions among: {columns}."),
        "slopes": _("Slopes that differ by level: {columns}."),
        "location": _("A map of location: {columns}."),
        "trend": _("A trend in time, which continues past the last date: {columns}."),
        "neighbours": _("A map along a code, whose near numbers are near places: {columns}."),
        "map_slopes": _("Slopes that vary over the map: {columns}."),
        "index": _("An index over time, whose trend is damped past the last date: {columns}."),
        "local_trends": _("Local trends by: {columns}."),
        "codes": _("Codes, which have no effect per unit: {columns}."),
        "rising": _("More never lowers the prediction: {columns}."),
        "falling": _("More never raises the prediction: {columns}."),
    }
