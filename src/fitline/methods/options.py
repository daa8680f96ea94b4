"""From keywords to settings and a method, with a clear message for any that cannot be meant."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from fitline.applications import Application, application_for, applications
from fitline.errors import FitlineError, suggestion
from fitline.messages import _
from fitline.methods.declared import MethodOptions
from fitline.options import Declaration, clash, declarations_of, defaults_of
from fitline.registry import METHODS, method_class
from fitline.settings import ErrorOptions, ReadOptions, Settings
from fitline.spelling import Option

if TYPE_CHECKING:
    from fitline.methods.method import Method

LATEST_SHARE = 0.2  # of the rows, held out by `test_latest` unless `test_size` says
_KEPT = ("types", "where", "missing_codes", "guess")  # of a fit, when its model reads more rows
# What R, statsmodels and scikit-learn call some of the options.
_FOREIGN = {"cov_type": "errors", "vcov": "errors", "groups": "cluster_by", "maxlags": "lags"}
_FOREIGN |= {"subset": "where", "sample_weight": "weights", "fit_intercept": "intercept"}
_FOREIGN |= {"q": "quantile", "tau": "quantile", "cv": "folds", "random_state": "seed"}
_FOREIGN |= {"x": "features", "X": "features", "y": "target"}
_COMMON = ("formula", "weights", "errors", "cluster_by", "method", "quantile", "alpha", "test_size")
_CLASHES = (
    *((name, change) for name in ("features", "formula") for change in ("exclude", "include")),
    *(("formula", name) for name in ("target", "features")),
    *(("auto", name) for name in ("formula", "method", "intercept")),
)


@cache
def keywords() -> dict[str, tuple[Declaration, Any]]:
    """Every declared keyword of `fit`, with its default."""
    return {
        name: (declaration, defaults_of(group)[name])
        for group in (Settings, MethodOptions, *applications())
        for name, declaration in declarations_of(group).items()
    }


def settings_from(options: dict[str, Any]) -> Settings:
    """The checked keywords of a fit. None, or the default, is as good as leaving one out."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & keywords():
        declaration, default = keywords()[name]
        given[name] = declaration.kind.clean(name, given[name])
        if given[name] is default or (default is not None and given[name] == default):
            del given[name]
    for first, second in _CLASHES:
        if first in given and second in given:
            raise clash(first, second)
    application, general = application_for(given), declarations_of(Settings)
    asked = [name for name in given if name not in general or name in defaults_of(ErrorOptions)]
    own = {name: given.pop(name) for name in asked if name not in general}
    if "cluster_by" in given and given.get("errors", "hc1") == "hc1":  # as R's vcovCL calls it
        given["errors"] = "cluster"
    if "lags" in given:
        given.setdefault("errors", "hac")
    if given.get("test_latest"):
        given.setdefault("test_size", LATEST_SHARE)
    settings = Settings(**given, own_options=own, keys=_keys(own))
    _refuse_unused(settings, asked, application)
    _check(settings)
    return settings


def reading_from(options: dict[str, Any], fitted: Settings | None = None) -> Settings:
    """The settings of a call that reads a table and fits nothing anew, such as `evaluate`.

    What a model was `fitted` with holds for its columns and rows, unless it is given anew.
    """
    for name, value in options.items():
        if name not in defaults_of(ReadOptions) and value is not None:
            raise FitlineError(
                _("There is no use for {option} here. Drop it; this call takes: {names}."),
                option=Option(name),
                names=", ".join(defaults_of(ReadOptions)),
            )
    kept = {name: getattr(fitted, name) for name in _KEPT} if fitted else {}
    return settings_from(kept | {name: v for name, v in options.items() if v is not None})


def method_of(settings: Settings) -> "Method":
    """The method that the settings ask for, with its options."""
    method: Method = method_class(_method_name(settings)).of(settings)
    return method


def _method_name(settings: Settings) -> str:
    if settings.auto:
        return "auto"
    signed = {"positive", "negative"} & settings.own_options.keys()
    return "signed" if signed and settings.method == "ols" else settings.method


def _refuse_unused(
    settings: Settings, asked: Iterable[str], application: type[Application] | None
) -> None:
    """No option is accepted that the method and the application would ignore."""
    chosen = _method_name(settings)
    for name in asked:
        if name in defaults_of(method_class(chosen)):
            continue
        if owner := next((kind for kind in applications() if name in declarations_of(kind)), None):
            if owner is application:
                continue
            raise owner.unasked(name)
        takers = [method for method in METHODS if name in defaults_of(method_class(method))]
        if not takers and name not in keywords():
            text = _("There is no option {name!r}. {hint}")
            hint = suggestion(_FOREIGN.get(name, name), dict.fromkeys([*_COMMON, *keywords()]))
            raise FitlineError(text, name=name, hint=hint)
        if chosen == "auto":
            raise clash("auto", name)
        if chosen == "signed" and takers[:1] == ["ols"]:
            raise clash(name, "positive" if "positive" in settings.own_options else "negative")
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
    if (s.entity or (s.time and not s.test_latest)) and not s.formula and s.errors != "hac":
        text = _("{option} has no use here. It serves a formula, or {errors}.")
        option = Option("entity" if s.entity else "time")
        raise FitlineError(text, option=option, errors=Option("errors", "hac"))
    if s.test_size is not None and (s.test_size <= 0 or (s.test_size >= 1 and s.test_size % 1)):
        raise FitlineError(
            _("{test_size} needs a share between 0 and 1, or a whole number of rows."),
            test_size=Option("test_size"),
        )
    if not 0 <= s.seed < 2**32:
        raise FitlineError(
            _("{seed} needs a whole number from 0 to 4294967295."), seed=Option("seed")
        )


def _keys(own: dict[str, Any]) -> tuple[str, ...]:
    named = (own[name] for name in own.keys() & keywords() if keywords()[name][0].kind.is_key)
    listed = (names if isinstance(names, tuple) else [names] for names in named)
    return tuple(sorted(name for names in listed for name in names if isinstance(name, str)))
