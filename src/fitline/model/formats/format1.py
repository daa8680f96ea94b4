"""Format 1: how a document of that version becomes one of format 2."""

from typing import Any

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
    for column in [design["target"], *design["columns"], design["weights"], design["clusters"]]:
        if column:
            column["format1"] = True
    return model
