"""Every kind of picture by name, for callers that choose one at run time."""

from typing import TYPE_CHECKING, Any

from fitline.drawing.kinds import picture_kinds
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.options import choice

if TYPE_CHECKING:
    from fitline.model.model import Model


KINDS = {name: kind for name, kind in picture_kinds().items() if kind.needs}


def draw(kind: str, model: "Model", data: Any = None, **options: Any) -> Any:
    """One kind of picture of a model and its data. `suitable(model)` lists those that it has."""
    from fitline import plots

    kind = choice(KINDS).clean("kind", kind)
    needs, function = KINDS[kind].needs, getattr(plots, kind)
    if needs == "model":
        return function(model, **options)
    if data is None:
        raise FitlineError(
            _("The {kind!r} picture draws rows. Give the data too.").format(kind=kind)
        )
    return (
        function(data, model=model, **options)
        if needs == "data"
        else function(model, data, **options)
    )
