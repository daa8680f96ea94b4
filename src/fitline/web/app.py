"""The application, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fitline.drawing.files import PACKAGED_FONT
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.model import Model
from fitline.web.access import Access
from fitline.web.api import api_router
from fitline.web.fitting import unexpected
from fitline.web.guard import Guard, refusal
from fitline.web.pages import go, page
from fitline.web.shelf import Shelf, Viewed, shelf_of
from fitline.web.steps import data, learn, many, market, model, plan, returns, save, value
from fitline.web.work import NoModelError, View, Work

# Stated here, since Windows' registry may say that a script is plain text.
MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".otf": "font/otf",
    ".svg": "image/svg+xml",
}


def create_app(
    served: Model | None = None, access: Access | None = None, lang: str | None = None
) -> FastAPI:
    """Every browser starts with the `served` model. With no `lang`, each gets its own."""
    # FastAPI's documentation pages load scripts from the internet.
    app = FastAPI(
        title="fitline", version=version("fitline"), lifespan=_life, docs_url=None, redoc_url=None
    )
    app.state.access, app.state.shelf = access or Access(), Shelf(served)
    app.add_middleware(Guard, access=app.state.access, lang=lang)
    app.include_router(api_router(served))
    app.get("/", include_in_schema=False)(_start)
    app.get("/news", include_in_schema=False)(_news)
    app.get("/static/{name}", include_in_schema=False)(_static)
    for step in (data, model, value, many, market, plan, returns, learn, save):
        app.include_router(step.router, include_in_schema=False)
    expected = (FitlineError, NoModelError, HTTPException, RequestValidationError, ClientDisconnect)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _failed)
    return app


@asynccontextmanager
async def _life(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.shelf.clear()


def _start(view: Viewed) -> Response:
    """A tab that has typed nothing in this work starts from the choices that gave its model."""
    chosen = {
        name: text for name, text in view.work.fitted_with.items() if name.startswith("data.")
    }
    view = replace(view, typed=view.typed or chosen)
    return go(view.url("/value" if view.shown else "/data"))


def _news(request: Request, view: Viewed, step: str = "") -> Response:
    """Only the frame of a page, which tells of fits that run or have ended."""
    return page(request, view, "base", step=step if step.isalpha() else "")


def _static(request: Request, name: str) -> Response:
    if not (path := _static_files().get(name)):
        raise HTTPException(404)
    answer = FileResponse(path, media_type=MEDIA_TYPES[path.suffix], stat_result=path.stat())
    unchanged = request.headers.get("if-none-match") == answer.headers["etag"]
    return Response(status_code=304) if unchanged else answer


@cache
def _static_files() -> dict[str, Path]:
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    own = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
    return own | {"plotly.js": Path(str(plotly)), "chinese.otf": PACKAGED_FONT}


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, NoModelError):
        return go(error.args[0].url("/data"))
    status, message = _explained(error)
    if "text/html" not in request.headers.get("accept", ""):
        return refusal(status, message, getattr(error, "options", ()))
    view = View(Work(""), None)
    with suppress(HTTPException):
        view = shelf_of(request).view(request)
    answer = page(request, view, "failed", step="", message=message)
    answer.status_code = status
    return answer


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case FitlineError():
            return 400, str(error)
        case HTTPException(status_code=404):
            return 404, _("There is nothing at this address.")
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError() | ClientDisconnect():
            return 400, _("The request is incomplete. Load the page again.")
    return 500, unexpected()
