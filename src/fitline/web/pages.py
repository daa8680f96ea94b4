"""Templates, and the kinds of answer that the steps give."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from fitline import plots
from fitline.data.profile import cell_text
from fitline.drawing.page import templates_of
from fitline.formatting import amount, figure
from fitline.messages import current_language
from fitline.model import outline
from fitline.model.effects import signed
from fitline.model.giveaways import giveaway_warnings
from fitline.valuation.records import HomeDetails
from fitline.valuation.roles import values_property
from fitline.valuation.vocabulary import names_a_value
from fitline.web import controls, fields
from fitline.web.access import MEGABYTE, too_large
from fitline.web.choices import choices_of
from fitline.web.forms import READING, Problems, under
from fitline.web.work import View

PIXELS_AN_INCH = 96  # as CSS counts them
MIN_PICTURE_WIDTH = 280
SHOWN_OR_SENT = ["GET", "POST"]  # a step is asked for by its address or, without scripts, its form

_templates = templates_of("fitline.web")
_templates.filters.update(amount=amount, figure=figure, signed=signed, cell_text=cell_text)
_templates.filters.update(cell=lambda name, row: "" if row[name] is None else row[name])
_templates.globals.update(home_details=HomeDetails.of, names_a_value=names_a_value)
_templates.globals.update(outline=outline, controls=controls, fields=fields, zip=zip, under=under)
_templates.globals.update(
    READING=READING, too_large=too_large, MEGABYTE=MEGABYTE, giveaways=giveaway_warnings
)


def page(
    request: Request, view: View, name: str, problems: Problems | None = None, **context: Any
) -> HTMLResponse:
    """A whole step. A live form is sent the same, and its script takes the parts that changed."""
    work, fit, live = view.work, view.shown, "x-live" in request.headers
    if fit and not live:
        work.current = fit if "model" in request.query_params else work.current
        work.arrived = None if work.arrived is fit else work.arrived
    step = context.pop("step", name)
    text = _templates.get_template(f"{name}.html").render(
        step=step,
        entered=view.entered(step),
        is_outdated=partial(_is_outdated, view),
        view=view,
        work=work,
        fit=fit,
        homes=bool(fit and values_property(fit.model)),
        live=live,
        problems=problems or {},
        lang=current_language(),
        upload_megabytes=request.app.state.access.upload_megabytes,
        **context,
    )
    # A half-typed value is no failure, and a browser would log each one as such.
    return HTMLResponse(text, 400 if problems and request.method == "POST" and not live else 200)


def _is_outdated(view: View) -> bool:
    """Whether the choices on the Data step are no longer those that the model was fitted with."""
    data = choices_of(view, problems := Problems())
    if problems or not data or data.options != view.fit.chosen:
        return True
    return view.fit.kind == "auto" and data.automatic != view.fit.automatic


def waiting(request: Request, view: View, step: str) -> Response | None:
    """The progress page, if this step awaits a fit and its address names no model."""
    fitting = view.work.fitting
    if "model" in request.query_params:
        return None
    if not (fitting and fitting.is_alive()):  # it may have ended since the view was taken
        return None if view.shown is view.work.current else go(view.latest(f"/{step}"))
    usable = view.work.fits.get(fitting.made[0]) if fitting.made else view.shown
    return page(request, replace(view, shown=usable), "fitting", step=step, fitting=fitting)


def go(address: str) -> Response:
    return RedirectResponse(address, 303)


def image(draw: Callable[[], Any], width: int | None) -> Response:
    """A picture drawn for so many CSS pixels, so that its text is as large as the page's."""
    with (
        plots.max_width(max(width, MIN_PICTURE_WIDTH) / PIXELS_AN_INCH) if width else nullcontext()
    ):
        picture = draw()
    return Response(plots.render(picture, "png", 2 * PIXELS_AN_INCH), media_type="image/png")


def download(content: bytes | str, name: str, media_type: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=media_type, headers={"content-disposition": disposition})
