"""Templates, and the kinds of answer that the steps give."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fitline import plots
from fitline.formatting import amount, figure
from fitline.messages import _, current_language, ngettext
from fitline.model import outline
from fitline.model.effects import signed
from fitline.web.access import MEGABYTE, too_large
from fitline.web.forms import Problems, under
from fitline.web.work import Work

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    extensions=["jinja2.ext.i18n", "jinja2.ext.do"],
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.install_gettext_callables(_, ngettext)  # type: ignore[attr-defined]
_templates.filters.update(amount=amount, figure=figure, signed=signed)
_templates.globals.update(
    outline=outline, zip=zip, under=under, too_large=too_large, MEGABYTE=MEGABYTE
)


def page(
    request: Request, work: Work, name: str, problems: Problems | None = None, **context: Any
) -> HTMLResponse:
    """A whole step. A live form is sent the same, and its script takes the parts that changed."""
    text = _templates.get_template(f"{name}.html").render(
        step=context.pop("step", name),
        work=work,
        fit=work.fit,
        problems=problems or {},
        lang=current_language(),
        upload_megabytes=request.app.state.access.upload_megabytes,
        **context,
    )
    # A half-typed value is no failure, and a browser would log each one as such.
    failed = problems and request.method == "POST" and "x-live" not in request.headers
    return HTMLResponse(text, 400 if failed else 200)


def go(step: str) -> Response:
    return RedirectResponse(f"/{step}", 303)


def image(picture: Any) -> Response:
    return Response(plots.render(picture, "png"), media_type="image/png")


def download(content: bytes | str, name: str, media_type: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=media_type, headers={"content-disposition": disposition})
