"""From keywords to settings and a method, with a clear message for any that cannot be meant."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, get_args

from fitline.errors import FitlineError, suggestion
from fitline.io.schema.codes import checked_codes
from fitline.messages import _
from fitline.registry import METHODS, method_class
from fitline.screening.overrules import row_numbers
from fitline.settings import Errors, MethodOptions, ReadOptions, Scale, Settings
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.methods.method import Method

LATEST_SHARE = 0.2  # of the rows, held out by `test_latest` unless `test_size` says
_INTERNAL = ("own_options", "every_row", "stored_percents")  # fields that are no keywords
_DEFAULTS = {field.name: field.default for field in fields(Settings) if field.name not in _INTERNAL}
_CHOICES = {
    "method": METHODS,
    "errors": get_args(Errors),
    "missing": ("keep", "drop"),
    "scale": get_args(Scale),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
}
_NAMES = ("features", "exclude", "include", "positive", "negative", "free")
_KEPT = ("types", "where", "missing_codes", "guess")  # of a fit, when its model reads more rows
_REAL = ("alpha", "l1_ratio", "learning_rate", "momentum", "test_size")
_WHOLE = ("header_row", "iterations", "batch_size", "lags", "seed", "folds")
# What R, statsmodels and scikit-learn call some of the options.
_FOREIGN = {"cov_type": "errors", "vcov": "errors", "groups": "cluster_by", "maxlags": "lags"}
_FOREIGN |= {"subset": "where", "sample_weight": "weights", "fit_intercept": "intercept"}
_FOREIGN |= {"q": "quantile", "tau": "quantile", "cv": "folds", "random_state": "seed"}
_FOREIGN |= {"x": "features", "X": "features", "y": "target"}
_EXAMPLES = {"where": "area > 100", "formula": "price ~ area + rooms"}  # of options that are text
_COMMON = ("formula", "weights", "errors", "cluster_by", "method", "quantile", "alpha", "test_size")
_CLASHES = (
    *((name, change) for name in ("features", "formula") for change in ("exclude", "include")),
    *(("formula", name) for name in ("target", "features")),
    *(("auto", name) for name in ("formula", "method", "intercept")),
)


def settings_from(options: dict[str, Any]) -> Settings:
    """The checked keywords of a fit. None is as good as leaving one out."""
    options = {name: value for name, value in options.items() if value is not None}
    own = {name: options.pop(name) for name in list(options) if name not in _DEFAULTS}
    given = {name: _cleaned(name, value) for name, value in options.items()}
    given = {name: value for name, value in given.items() if value != _DEFAULTS[name]}
    for first, second in _CLASHES:
        if first in given and second in given:
            raise clash(first, second)
    asked = [*(name for name in given if name in _names(MethodOptions)), *own]
    if "cluster_by" in given and given.get("errors", "hc1") == "hc1":  # as R's vcovCL calls it
        given["errors"] = "cluster"
    if given.get("auto") and "guess" in given:  # every row is then data
        given.setdefault("screen", False)
    if "lags" in given:
        given.setdefault("errors", "hac")
    if given.get("test_latest"):
        given.setdefault("test_size", LATEST_SHARE)
    settings = Settings(**given, own_options=own or None)
    _refuse_unused(settings, asked)
    _check(settings)
    return settings


def reading_from(options: dict[str, Any], fitted: Settings | None = None) -> Settings:
    """The settings of a call that reads a table and fits nothing anew, such as `evaluate`.

    What a model was `fitted` with holds for its columns and rows, unless it is given anew.
    """
    for name, value in options.items():
        if name not in _names(ReadOptions) and value is not None:
            raise FitlineError(
                _("There is no use for {option} here. Drop it; this call takes: {names}."),
                option=Option(name),
                names=", ".join(_names(ReadOptions)),
            )
    kept = {name: getattr(fitted, name) for name in _KEPT} if fitted else {}
    return settings_from(kept | {name: v for name, v in options.items() if v is not None})


def method_of(settings: Settings) -> "Method":
    """The method that the settings ask for, with its options."""
    kind = method_class(_method_name(settings))
    known = vars(settings) | (settings.own_options or {})
    method: Method = kind(**{name: known[name] for name in _names(kind) if name in known})
    return method


def clash(first: str, second: str) -> FitlineError:
    text = _("{first} and {second} cannot be used together. Drop one of them.")
    return FitlineError(text, first=Option(first), second=Option(second))


def number(name: str, value: Any, kind: Any = Real) -> Any:
    """An option's value as a finite float or, if `kind` is Integral, as an int."""
    convert = int if kind is Integral else float
    if not isinstance(value, kind) or not abs(convert(value)) < float("inf"):
        text = _("{option} needs a finite number, not {value!r}.")
        if kind is Integral:
            text = _("{option} needs a whole number, not {value!r}.")
        raise FitlineError(text, option=Option(name), value=value)
    return convert(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """An option's value as one of the `choices`, whatever its case."""
    if (word := str(value).lower()) not in choices:
        text = _("{option} cannot be {value!r}. Choose from: {names}.")
        raise FitlineError(text, option=Option(name), value=word, names=", ".join(choices))
    return word


@cache
def _names(options: Any) -> dict[str, None]:
    return dict.fromkeys(field.name for field in fields(options))


def _method_name(settings: Settings) -> str:
    if settings.auto:
        return "auto"
    signed = settings.positive or settings.negative
    return "signed" if signed and settings.method == "ols" else settings.method


def _refuse_unused(settings: Settings, asked: Iterable[str]) -> None:
    """No option is accepted that the method would ignore."""
    chosen = _method_name(settings)
    for name in asked:
        if name in _names(method_class(chosen)):
            continue
        takers = [method for method in METHODS if name in _names(method_class(method))]
        if not takers and name not in _DEFAULTS:
            text = _("There is no option {name!r}. {hint}")
            hint = suggestion(_FOREIGN.get(name, name), dict.fromkeys([*_COMMON, *_DEFAULTS]))
            raise FitlineError(text, name=name, hint=hint)
        if chosen == "auto":
            raise clash("auto", name)
        if chosen == "signed" and takers[:1] == ["ols"]:
            raise clash(name, "positive" if settings.positive else "negative")
        if settings.method == "ols":
            raise FitlineError(
                _("Least squares has no use for {option}. Drop it, or add {cure}."),
                option=Option(name),
                cure=Option("method", takers[0]) if takers else Option("auto", True),
            )
        raise FitlineError(
            _("{method} has no use for {option}. Drop one of them."),
            method=Option("method", settings.method),
            option=Option(name),
        )


def _cleaned(name: str, value: Any) -> Any:
    """An option's value in the type that `Settings` holds."""
    if name in _CHOICES:
        return choice(name, value, _CHOICES[name])
    if name in _NAMES and not isinstance(value, bool):
        listed = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(map(str, value if listed else [value]))
    if name in _REAL:
        return number(name, value)
    if name in _WHOLE and (name, value) != ("folds", "loo"):
        return number(name, value, Integral)
    if name in ("keep_rows", "drop_rows"):
        return row_numbers(name, value)
    if name == "types" and isinstance(value, Mapping):
        return {str(column): str(kind).lower() for column, kind in value.items()} or None
    if name == "missing_codes":
        return checked_codes(value)
    if name in _EXAMPLES and not isinstance(value, str):
        raise _wrong_kind(name, _EXAMPLES[name])
    if name == "init":
        starts = value if isinstance(value, Iterable) else [value]
        return tuple(number(name, start) for start in starts)
    if name == "penalty_factor":
        try:
            return {str(key): number(name, factor) for key, factor in dict(value).items()}
        except FitlineError:
            raise
        except (TypeError, ValueError):
            raise _wrong_kind(name, {"area": 0}) from None
    if not isinstance(_DEFAULTS[name], bool):
        return value
    if isinstance(value, str):  # "no" would count as true
        raise _wrong_kind(name, not _DEFAULTS[name])
    return bool(value)


def _wrong_kind(name: str, example: Any) -> FitlineError:
    text = _("{option} is written as in {example}.")
    return FitlineError(text, option=Option(name), example=Option(name, example))


def _check(s: Settings) -> None:
    allowed = s.errors in ("cluster", "hc3") if s.cluster_by else s.errors != "cluster"
    if not allowed:
        raise FitlineError(
            _("Clustered errors take {cluster_by}, alone or with {jackknife} for the jackknife."),
            cluster_by=Option("cluster_by"),
            jackknife=Option("errors", "hc3"),
        )
    if s.lags is not None and s.errors != "hac":
        raise FitlineError(
            _("{lags} is for Newey–West errors. Drop it, or use {errors} without clusters."),
            lags=Option("lags"),
            errors=Option("errors", "hac"),
        )
    if s.time and not s.test_latest:
        text = _("{time} is for a media model, with {channels}, or for {test_latest}.")
        raise FitlineError(text, **{n: Option(n) for n in ("time", "channels", "test_latest")})
    if s.test_size is not None and (s.test_size <= 0 or (s.test_size >= 1 and s.test_size % 1)):
        raise FitlineError(
            _("{test_size} needs a share between 0 and 1, or a whole number of rows."),
            test_size=Option("test_size"),
        )
    if not 0 <= s.seed < 2**32:
        raise FitlineError(
            _("{seed} needs a whole number from 0 to 4294967295."), seed=Option("seed")
        )
