"""The options that any fit takes, as one frozen value. Methods and applications add their own."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from fitline.messages import _
from fitline.options import (
    COLUMN,
    NAMES,
    NUMBERS,
    REAL,
    SWITCH,
    WHOLE,
    Options,
    ValueKind,
    assignments,
    by_column,
    choice,
    option,
    split_names,
    split_pairs,
    text_like,
)
from fitline.registry import METHODS

Errors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "cluster", "hac"]


def _split_codes(texts: Iterable[str]) -> dict[str, list[float]]:
    """Codes by column, from text such as age=-999,-888,income=9999."""
    codes: dict[str, list[float]] = {}
    for text in texts:
        name = None
        for word in split_names(text):
            code = word
            if name is None or "=" in word.replace("＝", "="):
                ((name, code),) = assignments([word], last=True).items()
            codes.setdefault(name, []).append(float(code))
    return codes


_TYPES = by_column(
    "COL=TYPE,…", choice(("number", "category", "date", "text")).clean, {"a": "number"}, split_pairs
)
_CODES = by_column("COL=-999,…", NUMBERS.clean, {"age": [-999]}, _split_codes)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """How a table is read. Every function that reads one takes these."""

    encoding: str | None = option(
        ValueKind("NAME"), lambda: _("The file's text encoding, such as gbk.")
    )
    separator: str | None = option(ValueKind("CHAR"), lambda: _("What stands between cells."))
    decimal: Literal[".", ","] | None = option(choice((".", ",")), lambda: _("The decimal mark."))
    date_order: Literal["dmy", "mdy", "ymd"] | None = option(
        choice(("dmy", "mdy", "ymd")), lambda: _("Day, month or year first.")
    )
    sheet: str | None = option(ValueKind("NAME"), lambda: _("The workbook's sheet to read."))
    header: bool | None = option(SWITCH, lambda: _("Whether the first row holds names."))
    header_row: int | None = option(WHOLE, lambda: _("The line that holds the names, from 1."))
    types: dict[str, str] | None = option(
        _TYPES, lambda: _("What columns hold: number, category, date or text.")
    )
    missing_codes: dict[str, tuple[float, ...]] | None = option(
        _CODES, lambda: _("The numbers that mean missing.")
    )
    guess: bool = option(
        SWITCH,
        lambda: _("Without guesses, every row is data and every column a feature, as it stands."),
        True,
    )
    where: str | None = option(
        text_like("TEST", "area > 100"),
        lambda: _("Use only the rows that meet a condition, as in 'area > 100'."),
        common=True,
    )

    @staticmethod
    def title() -> str:
        return _("Reading the table")


@dataclass(frozen=True, kw_only=True)
class TermOptions(Options):
    """What is fitted."""

    target: str | None = option(COLUMN, lambda: _("The column to predict."), common=True)
    features: tuple[str, ...] | None = option(
        NAMES, lambda: _("The columns to predict from; by default, all that suit."), common=True
    )
    formula: str | None = option(
        text_like("F", "price ~ area + rooms"),
        lambda: _("Target and terms, as in 'log(price) ~ area + C(zip)'."),
        common=True,
    )
    exclude: tuple[str, ...] = option(NAMES, lambda: _("Leave these out, though they suit."), ())
    include: tuple[str, ...] = option(NAMES, lambda: _("Use these beside those that suit."), ())
    weights: str | None = option(COLUMN, lambda: _("The column of row weights."))
    time: str | None = option(COLUMN, lambda: _("The column of dates, or of period numbers."))
    entity: str | None = option(COLUMN, lambda: _("The column that names a panel's units."))
    intercept: bool = option(SWITCH, lambda: _("Whether to fit an intercept."), True)
    missing: Literal["keep", "drop"] | None = option(
        choice(("keep", "drop")),
        lambda: _("Keep and fill rows with a missing feature, or drop them (as a formula does)."),
    )

    @staticmethod
    def title() -> str:
        return _("Terms and rows")


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """How it is fitted, tested and saved."""

    auto: bool = option(
        SWITCH,
        lambda: _("Build curves, interactions and more, chosen by validation."),
        False,
        common=True,
    )
    method: str = option(
        choice(METHODS), lambda: _("Least squares (ols) by default."), "ols", common=True
    )
    test_size: float | None = option(REAL, lambda: _("The share of rows to hold out for testing."))
    test_latest: bool = option(SWITCH, lambda: _("Hold out the latest rows by date."), False)
    seed: int = option(WHOLE, lambda: _("The seed of random draws; 0 by default."), 0)
    exact_update: bool = option(
        SWITCH,
        lambda: _("Save every level's name and sums. They show anyone who is alone in a level."),
        False,
    )

    @staticmethod
    def title() -> str:
        return _("Testing and saving")


@dataclass(frozen=True, kw_only=True)
class ErrorOptions(Options):
    """The options of a method that takes every kind of standard error."""

    errors: Errors = option(
        choice(get_args(Errors)), lambda: _("The kind of standard error."), "classical"
    )
    cluster_by: str | tuple[str, ...] | None = option(
        ValueKind("COL[,COL]", parse=split_names),
        lambda: _("Cluster the standard errors by this column, or by two."),
    )
    lags: int | None = option(WHOLE, lambda: _("The lags of Newey–West errors."))

    @staticmethod
    def title() -> str:
        return _("Standard errors")


@dataclass(frozen=True, kw_only=True)
class Settings(TermOptions, FitOptions, ErrorOptions, ReadOptions):
    """The checked keywords of `fitline.fit`."""

    # Those that the method or the application declares, if they were given.
    own_options: dict[str, Any] = field(default_factory=dict)
    keys: tuple[str, ...] = ()  # the columns that those name as keys
    # No keywords: set by fitline when it reads rows for a saved model
    every_row: bool = False  # totals, footnotes and empty rows keep their places, as gaps
    stored_percents: tuple[str, ...] = ()  # columns in which a workbook's 12% is 0.12

    def with_classical_errors(self) -> "Settings":
        return replace(self, errors="classical", cluster_by=None, lags=None)
