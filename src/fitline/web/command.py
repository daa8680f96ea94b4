"""The command line that repeats a fit."""

import shlex
from typing import Any

from fitline.methods.options import keywords
from fitline.model.model import Model
from fitline.spelling import Option, as_flag
from fitline.web.fits import Fit


def fit_command(fit: Fit) -> str:
    """With the very keywords that the page gave to `fit`, or else those that a model saved."""
    options = _saved_options(fit.model) if fit.chosen is None else fit.chosen | fit.added
    words = ["fitline", "fit", as_path(fit.upload.name if fit.upload else "DATA")]
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(as_flag(Option(name, value)))
        elif name in ("roi", "lift"):  # once for each channel
            for channel, parts in value.items():
                words += [as_flag(Option(name)), f"{channel}={':'.join(map(str, parts))}"]
        else:
            words += [as_flag(Option(name)), _spelled(value)]
    return shlex.join([*words, "-o", as_path(fit.file_name(".json"))])


def as_path(name: str) -> str:
    """A file's name, so that it is taken neither for an option nor for a home folder."""
    return "./" * name.startswith(("-", "~")) + name


def _saved_options(model: Model) -> dict[str, Any]:
    defaults = {name: default for name, (_declaration, default) in keywords().items()}
    options = {
        name: value
        for name, value in vars(model.settings).items()
        if value != defaults.get(name, value)
    }
    if model.media:
        options["channels"] = [channel.name for channel in model.media.channels]
    own = model.settings.own_options
    return dict(sorted(options.items(), key=lambda pair: pair[0] != "target")) | own


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        value = [w for name, given in value.items() for w in _assigned(name, given)]
    if not isinstance(value, tuple | list):
        return str(value)
    return ",".join(map(_listed, map(str, value)))


def _assigned(name: str, given: Any) -> list[str]:
    return [f"{name}={one}" for one in (given if isinstance(given, tuple) else [given])]


def _listed(name: str) -> str:
    """As a cell of a CSV row, in which a Chinese comma parts names too."""
    return '"' + name.replace('"', '""') + '"' if set(name) & set(',，"') else name
