"""From keywords to settings, with a clear message for any that cannot be meant."""

from dataclasses import fields
from numbers import Integral, Real
from typing import Any, get_args

from fitline.errors import FitlineError, suggestion
from fitline.messages import _
from fitline.settings import Errors, Method, Settings
from fitline.spelling import Option

_DEFAULTS = {field.name: field.default for field in fields(Settings)}
_CHOICES = {
    "method": get_args(Method),
    "errors": get_args(Errors),
    "missing": ("keep", "drop"),
    "scale": ("standard", "minmax", "none"),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
}
_NAMES = ("features", "positive", "negative")
_REAL = ("alpha", "l1_ratio", "learning_rate", "momentum", "test_size")
_WHOLE = ("iterations", "batch_size", "seed", "folds")
_PENALTY = ("alpha", "l1_ratio", "penalty_factor", "folds", "one_se")
DESCENT_OPTIONS = ("learning_rate", "iterations", "init", "momentum", "batch_size")


def settings_from(options: dict[str, Any]) -> Settings:
    given = {name: _cleaned(name, value) for name, value in options.items() if value is not None}
    given = {name: value for name, value in given.items() if value != _DEFAULTS[name]}
    if "cluster_by" in given:
        given.setdefault("errors", "cluster")
    if given.get("test_latest"):
        given.setdefault("test_size", 0.2)
    settings = Settings(**given)
    _check(settings, given)
    return settings


def clash(first: str, second: str) -> FitlineError:
    text = _("{first} and {second} cannot be used together. Drop one of them.")
    return FitlineError(text, first=Option(first), second=Option(second))


def _cleaned(name: str, value: Any) -> Any:
    if name not in _DEFAULTS:
        raise FitlineError(
            _("There is no option {name!r}. {hint}").format(
                name=name, hint=suggestion(name, _DEFAULTS)
            )
        )
    if name in _CHOICES:
        if (value := str(value).lower()) not in _CHOICES[name]:
            raise FitlineError(
                _("{option} cannot be {value!r}. Choose from: {names}."),
                option=Option(name),
                value=value,
                names=", ".join(_CHOICES[name]),
            )
    elif name in _NAMES and not isinstance(value, bool):
        return (value,) if isinstance(value, str) else tuple(map(str, value))
    elif name in _REAL:
        return _number(name, value, Real, float)
    elif name in _WHOLE and (name, value) != ("folds", "loo"):
        return _number(name, value, Integral, int)
    elif name == "init":
        return tuple(_number(name, start, Real, float) for start in value)
    elif name == "penalty_factor":
        return {str(key): _number(name, factor, Real, float) for key, factor in dict(value).items()}
    elif isinstance(_DEFAULTS[name], bool):
        return bool(value)
    return value


def _number(name: str, value: Any, kind: type, convert: type) -> Any:
    if not isinstance(value, kind) or not abs(convert(value)) < float("inf"):
        text = _("{option} needs a finite number, not {value!r}.")
        if kind is Integral:
            text = _("{option} needs a whole number, not {value!r}.")
        raise FitlineError(text, option=Option(name), value=value)
    return convert(value)


def _check(settings: Settings, given: dict[str, Any]) -> None:
    s = settings
    clashes = [("formula", "target"), ("formula", "features")]
    clashes += [("auto", name) for name in ("formula", "method", "errors", "intercept", "scale")]
    clashes += [("auto", name) for name in (*_PENALTY, *DESCENT_OPTIONS, "positive", "negative")]
    clashes += [("errors", name) for name in ("method", "positive", "negative")]
    for first, second in clashes:
        if first in given and second in given:
            raise clash(first, second)
    if s.method == "ols" and not (s.positive or s.negative):
        for names, method in ((_PENALTY, "ridge"), (DESCENT_OPTIONS, "gd"), (("scale",), "gd")):
            for name in given.keys() & names:
                raise FitlineError(
                    _("Least squares has no use for {option}. Drop it, or add {method}."),
                    option=Option(name),
                    method=Option("method", method),
                )
    if (s.errors == "cluster") != bool(s.cluster_by):
        raise FitlineError(
            _("Clustered errors take {cluster_by}, and no other {errors}."),
            cluster_by=Option("cluster_by"),
            errors=Option("errors"),
        )
    if s.test_size is not None and (s.test_size <= 0 or (s.test_size >= 1 and s.test_size % 1)):
        raise FitlineError(
            _("{test_size} needs a share between 0 and 1, or a whole number of rows."),
            test_size=Option("test_size"),
        )
    if not 0 <= s.seed < 2**32:
        raise FitlineError(
            _("{seed} needs a whole number from 0 to 4294967295."), seed=Option("seed")
        )
