"""Format 3, which this release writes: a model's fields in six records, and their checksum."""

from typing import Any
from zlib import crc32

import msgspec
import numpy as np

FORMAT = 3
# The fields of `Model` that each record holds.
RECORDS = {
    "equation": ("intercept", "layout_coef", "column_map"),
    "reading": ("design", "table_schema", "settings"),
    "uncertainty": ("noise", "goodness", "validation"),
    "summary": ("column_stats", "stats", "account", "notes", "updated", "approximate"),
    "method": ("unpenalised", "details", "instruments"),
    "application": ("application",),
}


def written(fields: dict[str, Any]) -> bytes:
    """The content of the file for a model's fields, which are given as plain data."""
    records = {record: {name: fields[name] for name in names} for record, names in RECORDS.items()}
    content = _json(records)
    document = {"fitline_format": FORMAT, "checksum": crc32(content), "model": msgspec.Raw(content)}
    return _json(document) + b"\n"


def fields_of(document: dict[str, Any]) -> dict[str, Any]:
    """The model's fields in a decoded file. It raises ValueError if any of them was changed."""
    records = document["model"]
    # Written afresh, so that an editor may indent the file or change its line ends.
    if crc32(_json(records)) != document["checksum"]:
        raise ValueError("checksum?")
    return {name: value for record in records.values() for name, value in record.items()}


def _json(data: Any) -> bytes:
    return msgspec.json.encode(data, enc_hook=np.generic.item)
