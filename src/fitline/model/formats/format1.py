"""Format 1: how a document of that version becomes one of format 2."""

from typing import Any

from fitline.io.batch import GAP_WORDS

KEYS = {
    *("intercept", "coef", "settings", "design", "layout", "census", "goodness", "spread"),
    *("account", "notes", "left_out", "summary", "updated", "validation"),
    *("exact", "penalty", "descent", "auto", "tuning"),
}


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """The `model` of a format 1 file, as format 2 would hold it."""
    if unlike := model.keys() ^ KEYS:
        raise KeyError(min(unlike))
    found = [(tag, model.pop(tag)) for tag in ("penalty", "descent", "auto")]
    model["details"] = next(({"tag": tag, **details} for tag, details in found if details), None)
    model["spread"]["reads_weights"] = False
    left_out = [{"kind": None, "role": "left_out", **column} for column in model.pop("left_out")]
    model["table_schema"] = {"fields": left_out}
    layout = model["layout"]
    layout["absorbed"] = list(layout["groups"])[-1] if layout["absorbed"] else None
    design = model["design"]
    design["imputes"], model["settings"]["exact_update"] = False, True
    for column in filter(None, [design["target"], *design["columns"]]):
        _read_as_fitted(column, model["census"])
    return model


def _read_as_fitted(column: dict[str, Any], census: dict[str, Any]) -> None:
    """Declare the readings that format 1 took for granted, and that today's rules would change."""
    unit, levels = column["unit"] or "", census["counts"].get(column["name"], {})
    column["stored_percent"], column["year_last"] = "%" not in unit, True
    column["verbatim"] = [level for level in levels if level and level in GAP_WORDS]
    lowest = census["extents"].get(column["name"], {}).get("low", 0)
    if "€" in unit and not column["grouped"] and lowest >= 1000:
        column["decimal"] = ","  # no cell showed a mark, and 250.000 € was taken for thousands
