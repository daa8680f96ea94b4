"""The descent as a GIF. The still parts are drawn once, and each frame adds only what moves."""

import os
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from fitline.drawing.files import FRAME_MS, LAST_FRAME_MS, save
from fitline.drawing.sheet import Sheet, panel_title
from fitline.drawing.style import LINE, draw_rows, name_axis, short
from fitline.formatting import figure
from fitline.messages import _
from fitline.model.model import Model
from fitline.plots.learning import draw_landscape, outcome
from fitline.plots.scenes import Film, descent_of, film


class Animation:
    """A notebook plays it. `figure` stands at the last frame."""

    def __init__(self, model: Model, scene: Film, ax: Axes | None) -> None:
        self.scene, self._status = scene, _("Step {step:,}, loss {loss}")
        sheet = Sheet(ax, 2, size=(9.6, 3.9))
        left, right = sheet.axes
        draw_rows(left, np.zeros(len(scene.x), bool), scene.x, scene.y)
        name_axis(left.xaxis, model.features[scene.name].column, scene.x)
        name_axis(left.yaxis, model.design.target, scene.y)
        # The view takes in the first line, unless the rows would shrink to a stripe.
        room = np.ptp(scene.y) / 2
        left.update_datalim(
            np.column_stack(
                [scene.grid, scene.lines[0].clip(scene.y.min() - room, scene.y.max() + room)]
            )
        )
        left.autoscale_view()
        left.autoscale(False)
        (self._line,) = left.plot(
            scene.grid, scene.lines[0], color=LINE, linewidth=2.2, label=_("Fit")
        )
        self._title = panel_title(left, self._status)
        self._path = draw_landscape(right, scene.landscape)[1]
        panel_title(right, _("Contours of the loss"))
        self.show_frame(len(scene.frames) - 1)
        title = _("Gradient descent fits {target}").format(target=short(model.target))
        notes = [outcome(descent_of(model)), scene.caption, scene.landscape.caption]
        self.figure = sheet.finish(title, " ".join(notes))
        self.description = title

    def show_frame(self, frame: int) -> list[Artist]:
        """Move the figure to one frame, and give the artists that changed."""
        land, place = self.scene.landscape, self.scene.frames[frame]
        self._line.set_ydata(self.scene.lines[frame])
        self._path.set_data(land.path_x[: place + 1], land.path_y[: place + 1])
        loss = figure(land.losses[place], 4)
        self._title.set_text(self._status.format(step=land.steps[place], loss=loss))
        return [self._line, self._path, self._title]

    def gif(self) -> bytes:
        last, screen = len(self.scene.frames) - 1, self.figure.canvas
        moving = self.show_frame(last)
        canvas: Any = FigureCanvasAgg(self.figure)
        try:
            for artist in moving:
                artist.set_animated(True)
            canvas.draw()
            still = canvas.copy_from_bbox(self.figure.bbox)

            def drawn(frame: int) -> Image.Image:
                canvas.restore_region(still)
                for artist in self.show_frame(frame):
                    self.figure.draw_artist(artist)
                return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

            frames = _paletted(drawn(last), map(drawn, range(last + 1)))
        finally:
            for artist in moving:
                artist.set_animated(False)
            self.figure.set_canvas(screen)
        timing = {"duration": [FRAME_MS] * last + [LAST_FRAME_MS], "loop": 0}
        frames[0].save(file := BytesIO(), "GIF", save_all=True, append_images=frames[1:], **timing)
        return file.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """The animation as .gif, or its last frame as .png, .svg or .pdf."""
        save(self, path)

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{b64encode(self.gif()).decode()}"
        return f'<img src="{source}" alt="{escape(self.description)}">'


def descent(
    model: Model,
    data: Any,
    y: Any = None,
    *,
    features: Sequence[str] | None = None,
    frames: int = 50,
    ax: Axes | None = None,
) -> Animation:
    """The moving line and its loss, beside the path over the contours of L(w, b)."""
    return Animation(model, film(model, data, y, features=features, frames=frames), ax)


def _paletted(fullest: Image.Image, frames: Any) -> list[Image.Image]:
    """One palette for all frames: choosing one for each is most of a GIF's cost, and flickers."""
    palette = fullest.quantize(255, Image.Quantize.FASTOCTREE)
    return [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
