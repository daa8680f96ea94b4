"""The application, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import distribution, version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fitline.errors import FitlineError
from fitline.messages import _
from fitline.model.model import Model
from fitline.plots.files import PACKAGED_FONT
from fitline.web.access import Access
from fitline.web.api import api_router
from fitline.web.fits import unexpected
from fitline.web.guard import Guard, refusal
from fitline.web.pages import go, page
from fitline.web.steps import data, learn, model, plan, save, value
from fitline.web.work import NoModelError, OwnWork, Shelf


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
    app.get("/static/plotly.js", include_in_schema=False)(_plotly)
    app.get("/static/chinese.otf", include_in_schema=False)(lambda: FileResponse(PACKAGED_FONT))
    for step in (data, model, value, plan, learn, save):
        app.include_router(step.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    expected = (FitlineError, NoModelError, HTTPException, RequestValidationError, ClientDisconnect)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _failed)
    return app


@asynccontextmanager
async def _life(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.shelf.clear()


def _start(work: OwnWork) -> Response:
    return go("value" if work.fit else "data")


def _plotly() -> Response:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return FileResponse(str(script), media_type="text/javascript")


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, NoModelError):
        return go("data")
    status, message = _explained(error)
    if "text/html" not in request.headers.get("accept", ""):
        return refusal(status, message)
    work = request.app.state.shelf.work_for(request)
    answer = page(request, work, "failed", step="", message=message)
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
