"""Every option of a fit, as one frozen value. `fitline.fit` documents them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

Errors = Literal["classical", "hc0", "hc1", "hc2", "hc3", "cluster", "hac"]
Scale = Literal["standard", "minmax", "none"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How a table is read. Every function that reads one takes these."""

    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: str | None = None
    header: bool | None = None
    header_row: int | None = None  # a line of the file or a row of the sheet, from 1
    types: dict[str, str] | None = None  # number, category, date or text, by column
    where: str | None = None  # a condition that rows must meet
    missing_codes: dict[str, tuple[float, ...]] | None = None  # numbers that mean missing
    guess: bool = True  # if false, every row is data and every column stands as it is


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """Options that only some methods take. The others refuse them."""

    # Standard errors
    errors: Errors = "classical"
    cluster_by: str | tuple[str, ...] | None = None
    lags: int | None = None
    # Penalties and signs
    alpha: float | None = None
    l1_ratio: float | None = None
    scale: Scale | None = None
    penalty_factor: dict[str, float] | None = None  # by feature or term
    positive: bool | tuple[str, ...] = False  # all terms, or the named features
    negative: tuple[str, ...] = ()
    free: bool | tuple[str, ...] = False  # of an automatic fit: held to no direction
    folds: int | Literal["loo"] | None = None
    one_se: bool = False
    # Gradient descent
    learning_rate: float | None = None
    iterations: int | None = None
    init: tuple[float, ...] | None = None
    momentum: float | None = None
    batch_size: int | None = None
    # Sales that are not market sales; rows are counted from 1
    screen: bool | None = None  # by default, if the target is a property's price
    keep_rows: tuple[int, ...] = ()
    drop_rows: tuple[int, ...] = ()
    parcel: str | bool | None = None  # the column that ties a sale to an earlier one


@dataclass(frozen=True, kw_only=True)
class Settings(MethodOptions, ReadOptions):
    """The keywords of `fitline.fit`; `None` leaves the choice to fitline."""

    # What to fit
    target: str | None = None
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()  # changes to the features that fitline would choose
    include: tuple[str, ...] = ()
    formula: str | None = None
    weights: str | None = None
    intercept: bool = True
    missing: Literal["keep", "drop"] | None = None  # by default "drop" only with a formula
    method: str = "ols"
    auto: bool = False
    own_options: dict[str, Any] | None = None  # those that the method alone declares
    exact_update: bool = False  # whether the saved file keeps sums that can reveal rows
    # Held-out rows
    test_size: float | None = None
    test_latest: bool = False  # hold out the latest rows by date, not a random draw
    time: str | None = None  # which date, if the features have several
    seed: int = 0
    # No keywords: set by fitline when it reads rows for a saved model
    every_row: bool = False  # totals, footnotes and empty rows keep their places, as gaps
    stored_percents: tuple[str, ...] = ()  # columns in which a workbook's 12% is 0.12

    def with_classical_errors(self) -> "Settings":
        return replace(self, errors="classical", cluster_by=None, lags=None)
