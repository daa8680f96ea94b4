"""The fit's progress, its results and its pictures."""

from dataclasses import replace

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile

from fitline import plots
from fitline.messages import _
from fitline.model import effects
from fitline.model.reopening import check_own_rows
from fitline.web.fits import Fit
from fitline.web.forms import Problems
from fitline.web.pages import go, image, page, waiting
from fitline.web.shelf import Viewed, shelf_of
from fitline.web.work import View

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
def show(request: Request, view: Viewed) -> Response:
    return waiting(request, view, "model") or _results(request, view, Problems())


def _results(request: Request, view: View, problems: Problems) -> Response:
    fit, beside = view.fit, view.work.beside(view.fit)
    return page(
        request,
        view,
        "model",
        problems,
        beside=beside,
        automatic=fit if fit.model.auto else beside.get("auto"),
        worth=_worth(fit) if effects.has_effects(fit.model) else [],
        pictures=_pictures(fit) if fit.upload else {},
    )


def _worth(fit: Fit) -> list[tuple[str, str, str, float]]:
    rows = []
    for effect in sorted(effects.effects(fit.model), key=lambda effect: -abs(effect.change)):
        ends = (effects.shown(fit.model, effect.columns, row) for row in (effect.start, effect.end))
        name, change = effects.title(effect.columns), effect.change
        rows.append((name, " → ".join(ends), effects.signed(change), change))
    return rows


@router.post("/stop")
def stop(view: Viewed) -> Response:
    view.work.stop()
    return go(view.url("/model"))


@router.post("/data/upload")
def add_data(request: Request, view: Viewed, file: UploadFile) -> Response:
    """Give a saved model its rows, for pictures and comparable sales."""
    problems = Problems()
    with problems.at("rows"):
        joined = replace(view.fit, upload=shelf_of(request).store(file.filename, file.file))
        with joined.named():
            check_own_rows(joined.model, joined.file.path)
        view.work.add(joined)
        return go(view.url("/model", joined))
    return _results(request, view, problems)


@router.get("/pictures/{kind}")
def picture(view: Viewed, kind: str, width: int | None = None) -> Response:
    fit = view.fit
    if kind not in _pictures(fit):
        raise HTTPException(404)
    return image(lambda: plots.draw(kind, fit.model, fit.sample), width)
