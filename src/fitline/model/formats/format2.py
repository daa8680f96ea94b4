"""Format 2: how a document of that version becomes one of format 3."""

from collections.abc import Iterator
from typing import Any

# Options that methods and applications now declare for themselves, with their defaults.
OWN_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("alpha", "l1_ratio", "scale", "penalty_factor", "folds", "screen", "parcel")),
    **dict.fromkeys(("learning_rate", "iterations", "init", "momentum", "batch_size")),
    **dict.fromkeys(("positive", "free", "one_se"), False),
    **{name: [] for name in ("negative", "keep_rows", "drop_rows")},
}


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """The `model` of a format 2 file, as format 3 would hold it."""
    _name_the_fields(model)
    settings, design, details = model["settings"], model["design"], model["details"] or {}
    given = {name: settings.pop(name, default) for name, default in OWN_OPTIONS.items()}
    own = {name: v for name, v in given.items() if repr(v) != repr(OWN_OPTIONS[name])}
    settings["own_options"] = own | (settings.get("own_options") or {})
    prices = model["column_stats"]["targets"] = model["column_stats"].pop("prices", None)
    tuning = model.pop("tuning")
    model["application"] = tuning and {"tag": "tuning", **tuning}
    if details.get("screening"):
        sales = {name: details.pop(name) for name in ("screening", "earlier", "idle_parcel")}
        model["application"] = {"tag": "homes", "homes": bool(prices), **sales}
    market = design.pop("market", None) or {}
    design["preparation"] = {"tag": "market", **market} if market else None
    regions = {"region": market.get("region"), "regions": list(market.get("sizes", ()))}
    for term in design["terms"]:
        for factor in _nested(term["factors"]):
            history = factor.pop("history", None)
            factor["memory"] = history and {"tag": "history", **history, **regions}
    return model


def _name_the_fields(model: dict[str, Any]) -> None:
    """Give each field its own name, where format 2 stored it under another key."""
    _rename(model, column_map="layout", column_stats="census", noise="spread")
    _rename(model, stats="summary", ols="exact")
    _rename(model["noise"], inverse_gram="geometry", robust_covariance="sandwich")
    for group in model["column_map"]["groups"].values():
        _rename(group, indices="places")
    if ols := model["ols"]:
        _rename(ols, vif="inflation", preconditioned="rotated")
        _rename(ols["preconditioned"], preconditioner="rotation", stats="summary")
    if tuning := model["tuning"]:
        _rename(tuning, hyperparameters="knobs", ar1="persistence")
        for hyperparameter in tuning["hyperparameters"]:
            _rename(hyperparameter, index="place")
    for column in _columns([model["design"], model["details"], model["table_schema"]]):
        _rename(column.get("piece"), index="place")


def _rename(record: dict[str, Any] | None, **old_keys: str) -> None:
    for name, old in old_keys.items():
        if record and old in record:
            record[name] = record.pop(old)


def _columns(data: Any) -> Iterator[dict[str, Any]]:
    """Every saved `Column` in `data`, at any depth."""
    if isinstance(data, dict):
        if {"name", "kind", "piece"} <= data.keys():
            yield data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _columns(item)


def _nested(factors: list[Any]) -> Iterator[dict[str, Any]]:
    for factor in filter(None, factors):
        yield factor
        yield from _nested([factor.get("inner"), factor.get("other")])
