"""Format 2: how a document of that version becomes one of format 3."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec


class OwnOptions(msgspec.Struct, omit_defaults=True):
    """The settings of format 2 that methods and applications now declare for themselves."""

    alpha: float | None = None
    l1_ratio: float | None = None
    scale: Literal["standard", "minmax", "none"] | None = None
    penalty_factor: dict[str, float] | None = None
    positive: bool | list[str] = False
    negative: list[str] = []
    free: bool | list[str] = False
    folds: int | Literal["loo"] | None = None
    one_se: bool = False
    learning_rate: float | None = None
    iterations: int | None = None
    init: list[float] | None = None
    momentum: float | None = None
    batch_size: int | None = None
    screen: bool | None = None
    keep_rows: list[int] = []
    drop_rows: list[int] = []
    parcel: str | bool | None = None


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """The `model` of a format 2 file, as format 3 would hold it."""
    _name_the_fields(model)
    settings, design, details = model["settings"], model["design"], model["details"] or {}
    own = msgspec.to_builtins(msgspec.convert(settings, OwnOptions))
    settings["own_options"] = own | (settings.get("own_options") or {})
    prices = model["column_stats"]["targets"] = model["column_stats"].pop("prices", None)
    tuning = model.pop("tuning")
    model["application"] = tuning and {"tag": "tuning", **tuning}
    if details.get("screening"):
        sales = {name: details.pop(name) for name in ("screening", "earlier", "idle_parcel")}
        if earlier := sales["earlier"]:
            earlier["columns"] = [earlier.pop("column")]
        model["application"] = {"tag": "homes", "homes": bool(prices), **sales}
    for lag in _records(design["columns"], "source", "periods", "by"):
        design["timeline"] = {"time": lag["time"], "entity": lag["by"]}
    market = design.pop("market", None) or {}
    design["preparation"] = {"tag": "market", **market} if market else None
    regions = {"region": market.get("region"), "regions": list(market.get("sizes", ()))}
    for factor in _records(design["terms"], "function", "history"):
        history = factor.pop("history")
        factor["memory"] = history and {"tag": "history", **history, **regions}
    return model


def _name_the_fields(model: dict[str, Any]) -> None:
    """Give each field its own name, where format 2 stored it under another key."""
    _rename(model, column_map="layout", column_stats="census", noise="spread")
    _rename(model, stats="summary", unpenalised="exact", layout_coef="coef")
    _rename(model["noise"], inverse_gram="geometry", robust_covariance="sandwich")
    for group in model["column_map"]["groups"].values():
        _rename(group, indices="places")
    _rename(model["column_map"], eliminated="absorbed")
    if ols := model["unpenalised"]:
        _rename(ols, vif="inflation", preconditioned="rotated")
        _rename(ols["preconditioned"], preconditioner="rotation", stats="summary")
    if tuning := model["tuning"]:
        _rename(tuning, hyperparameters="knobs", ar1="persistence")
        for hyperparameter in tuning["hyperparameters"]:
            _rename(hyperparameter, index="place")
    with_columns = [model["design"], model["details"], model["table_schema"]]
    for piece in _records(with_columns, "source", "what", "place"):
        _rename(piece, index="place")


def _rename(record: dict[str, Any] | None, **old_keys: str) -> None:
    for name, old in old_keys.items():
        if record and old in record:
            record[name] = record.pop(old)


def _records(data: Any, *keys: str) -> Iterator[dict[str, Any]]:
    """Every record in `data` that has these keys, at any depth."""
    if isinstance(data, dict):
        if data.keys() >= {*keys}:
            yield data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            if isinstance(item, (dict, list)):
                yield from _records(item, *keys)
