"""Pictures as files, as bytes, and in a window."""

import os
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.output import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fitline.plots.animation import Animation

PACKAGED_FONT = Path(__file__).with_name("fonts") / "FitlineSans.otf"
FORMATS = ("png", "svg", "pdf", "gif")
DOTS_AN_INCH = 150
FRAME_MS, LAST_FRAME_MS = 120, 1500
# Without dates, the same picture is the same file.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def format_of(path: str | os.PathLike[str]) -> str:
    return _checked(Path(path).suffix.lower().removeprefix("."), path)


def render(picture: "Figure | Animation", form: str = "png", dpi: float = DOTS_AN_INCH) -> bytes:
    """The bytes of a PNG, SVG, PDF or GIF file."""
    from matplotlib.figure import Figure
    from PIL import Image

    file = BytesIO()
    if _checked(form, form) == "gif":
        if not isinstance(picture, Figure):
            return picture.gif()
        Image.open(BytesIO(render(picture, "png", dpi))).convert("RGB").save(file, "GIF")
    else:
        figure: Any = picture.figure  # a figure's is itself
        figure.savefig(file, format=form, dpi=dpi, metadata=_METADATA.get(form))
    return file.getvalue()


def save(picture: "Figure | Animation", path: str | os.PathLike[str]) -> None:
    """Write a picture whole or not at all, in the format that its name ends with."""
    content = render(picture, format_of(path))
    with replacing(path) as file:
        file.write(content)


def show(picture: "Figure | Animation") -> None:
    """Open a window, in which a 3-D picture turns with the mouse, and wait until it closes."""
    from matplotlib import pyplot
    from matplotlib.animation import FuncAnimation
    from matplotlib.figure import Figure

    drawn: Any = picture.figure
    adopt: Any = lambda **_options: drawn  # noqa: E731 (pyplot takes it for a class)
    if pyplot.figure(FigureClass=adopt).canvas.required_interactive_framework is None:
        pyplot.close(drawn)
        raise FitlineError(
            _("There is no screen or window toolkit here. Write the picture to a file with -o.")
        )
    if not isinstance(picture, Figure):
        frames = len(picture.scene.frames)
        _playing = FuncAnimation(drawn, picture.show_frame, frames, interval=FRAME_MS)
    pyplot.show()


def _checked(form: str, name: object) -> str:
    if form not in FORMATS:
        raise FitlineError(
            _("Cannot write a picture as {name}. Use .png, .svg, .pdf or .gif.").format(name=name)
        )
    return form
