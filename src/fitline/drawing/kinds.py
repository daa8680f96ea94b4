"""The kinds of picture by name. A folder lists its own in the `KINDS` of its `pictures` module."""

from typing import NamedTuple

from fitline.registry import provided


class PictureKind(NamedTuple):
    module: str  # of the package; it holds a function of the kind's name, and is loaded to draw
    needs: str | None = None  # "data", "model" or "both"; None if it draws some other result
    options: tuple[str, ...] = ()
    method: str = "ols"  # how the command line fits, when it is given a target and no model


def picture_kinds() -> dict[str, PictureKind]:
    return {name: kind for module in provided("pictures") for name, kind in module.KINDS.items()}
