"""The model, the report, and how to do the same from a terminal or a program."""

import shlex

import msgspec
from fastapi import APIRouter, Request, Response

from fitline.model.effects import plain, typical_row
from fitline.model.saving import to_bytes
from fitline.report import report
from fitline.web.command import as_path, fit_command
from fitline.web.fitting import TURNS
from fitline.web.pages import download, page
from fitline.web.shelf import Viewed

router = APIRouter(prefix="/save")


@router.get("")
def show(request: Request, view: Viewed) -> Response:
    fit, model = view.fit, view.fit.model
    row = {name: plain(model, name, value) for name, value in typical_row(model).items()}
    for name, feature in model.features.items():
        if feature.levels and feature.low is None and row[name] not in feature.levels:
            row[name] = feature.levels[0]  # in place of the pool of rare levels
    words = ["curl", f"{request.base_url}api/predict", "--json", msgspec.json.encode(row).decode()]
    if request.app.state.access.token:
        words += ["--oauth2-bearer", "TOKEN"]
    serve = shlex.join(["fitline", "serve", as_path(fit.file_name(".json")), "--no-browser"])
    commands = {"command": fit_command(fit), "serve": serve, "call": shlex.join(words)}
    return page(request, view, "save", None, **commands)


@router.get("/model")
def model_file(view: Viewed) -> Response:
    return download(to_bytes(view.fit.model), view.fit.file_name(".json"), "application/json")


@router.get("/report")
def report_file(view: Viewed) -> Response:
    fit = view.fit
    with fit.named(), TURNS:  # its ratio study may fit the model again several times
        content = report(fit.model, fit.file.path, name=fit.file.name)
    return download(content, fit.file_name("-report.html"), "text/html")
