"""The command line that repeats a fit."""

import shlex
from dataclasses import fields
from typing import Any

from fitline.settings import ReadOptions, Settings
from fitline.spelling import Option, as_flag

_READING = {field.name for field in fields(ReadOptions)}


def fit_command(settings: Settings, file_name: str) -> str:
    words = ["fitline", "fit", "./" * file_name.startswith(("-", "~")) + file_name]
    for option in sorted(fields(settings), key=lambda field: field.name in _READING):
        value = getattr(settings, option.name)
        if value is False and option.default is not False:
            words.append(as_flag(Option(option.name, False)))
        elif value is True and option.default is not True:
            words.append(as_flag(Option(option.name)))
        elif value != option.default:
            words += [as_flag(Option(option.name)), _spelled(value)]
    return shlex.join([*words, "-o", "model.json"])


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}={factor}" for name, factor in value.items())
    if not isinstance(value, tuple):
        return str(value)
    return ",".join(map(_listed, map(str, value)))


def _listed(name: str) -> str:
    """As a cell of a CSV row, in which a Chinese comma parts names too."""
    return '"' + name.replace('"', '""') + '"' if set(name) & set(',，"') else name
