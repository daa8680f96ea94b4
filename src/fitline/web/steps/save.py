"""Step 6: the model, the report, and how to do the same from a terminal or a program."""

import shlex

import msgspec
from fastapi import APIRouter, Request, Response

from fitline.model.effects import plain, typical_row
from fitline.model.storage import to_bytes
from fitline.report import report
from fitline.web.command import fit_command
from fitline.web.pages import download, page
from fitline.web.work import OwnFit, OwnWork

router = APIRouter(prefix="/save")


@router.get("")
def show(request: Request, work: OwnWork, fit: OwnFit) -> Response:
    model = fit.model
    row = {name: plain(model, name, value) for name, value in typical_row(model).items()}
    words = ["curl", f"{request.base_url}api/predict", "--json", msgspec.json.encode(row).decode()]
    if request.app.state.access.token:
        words += ["--oauth2-bearer", "TOKEN"]
    command = fit_command(model.settings, fit.upload.name if fit.upload else "DATA")
    return page(request, work, "save", command=command, call=shlex.join(words))


@router.get("/model")
def model_file(fit: OwnFit) -> Response:
    return download(to_bytes(fit.model), "model.json", "application/json")


@router.get("/report")
def report_file(fit: OwnFit) -> Response:
    with fit.file.named():
        content = report(fit.model, fit.file.path, name=fit.file.name)
    return download(content, "report.html", "text/html")
