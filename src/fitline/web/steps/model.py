"""Step 2: the fit's progress, its results and its pictures."""

from dataclasses import replace

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile

from fitline import plots
from fitline.messages import _
from fitline.model import effects
from fitline.web.fits import Fit, sample_of
from fitline.web.forms import Problems, Texts
from fitline.web.pages import go, image, page
from fitline.web.upload import Upload
from fitline.web.work import OwnFit, OwnWork, Work

router = APIRouter(prefix="/model")


def _pictures(fit: Fit) -> dict[str, str]:
    titles = {
        "fit": _("The fit"),
        "coefficients": _("Effects"),
        "residuals": _("Residuals"),
        "correlation": _("Correlation"),
        "pairs": _("Each column"),
    }
    return {kind: titles[kind] for kind in titles if kind in plots.suitable(fit.model)}


@router.get("")
def show(request: Request, work: OwnWork) -> Response:
    if work.busy:
        return page(request, work, "fitting", step="model")
    if not work.fit:
        return go("data")
    return _results(request, work, work.fit, Problems())


def _results(request: Request, work: Work, fit: Fit, problems: Problems) -> Response:
    choice = next((model.auto for model in fit.models.values() if model.auto), None)
    pictures = _pictures(fit) if fit.upload else {}
    worth = _worth(fit) if effects.has_effects(fit.model) else []
    return page(request, work, "model", problems, worth=worth, pictures=pictures, choice=choice)


def _worth(fit: Fit) -> list[tuple[str, str, str, float]]:
    rows = []
    for effect in effects.effects(fit.model):
        ends = (effects.shown(fit.model, effect.columns, row) for row in (effect.start, effect.end))
        name, change = effects.title(effect.columns), effect.change
        rows.append((name, " → ".join(ends), effects.signed(change), change))
    return rows


@router.post("/stop")
def stop(work: OwnWork) -> Response:
    work.stop()
    return go("model")


@router.post("/switch")
def switch(work: OwnWork, fit: OwnFit, texts: Texts) -> Response:
    if texts.get("kind") in fit.models:
        work.show(replace(fit, shown=texts["kind"]))
    return go("model")


@router.post("/data/upload")
def add_data(request: Request, work: OwnWork, fit: OwnFit, file: UploadFile) -> Response:
    """Give a saved model its rows, for pictures and comparable sales."""
    problems = Problems()
    with problems.at("rows"):
        joined = replace(fit, upload=Upload(work.folder, file.filename, file.file))
        joined.kept(sample_of)  # raises unless the file has the model's columns
        work.show(joined)
    return _results(request, work, fit, problems) if problems else go("model")


@router.get("/pictures/{kind}")
def picture(fit: OwnFit, kind: str) -> Response:
    if kind not in _pictures(fit):
        raise HTTPException(404)
    return image(plots.draw(kind, fit.model, fit.sample))
