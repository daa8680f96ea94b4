"""The sales behind a valuation: the market index, the rows screened out, and the ratio study."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from fitline import plots
from fitline.data.profile import Profile, inspect
from fitline.messages import current_language
from fitline.valuation.market_index import MarketIndex
from fitline.valuation.options import SaleOptions, row_numbers
from fitline.valuation.records import reason_text
from fitline.valuation.sales import ScreenedRows, screen
from fitline.valuation.study import RatioStudy, ratio_study
from fitline.web.fits import Fit
from fitline.web.fitting import TURNS
from fitline.web.forms import Problems, Texts, filled, number
from fitline.web.pages import go, image, page, waiting
from fitline.web.shelf import Viewed
from fitline.web.tables import ending_like, table_file
from fitline.web.work import View

router = APIRouter(prefix="/market")
OVERRULES = ("keep_rows", "drop_rows")
STUDY = ("assessed", "by", "latest", "assessment_level")
SHOWN_ROWS = 200


def _index(fit: Fit) -> MarketIndex:
    return fit.valuer.index()


def _screened(fit: Fit, _language: str) -> ScreenedRows:
    return screen(fit.file.path, model=fit.model, **fit.reading)


def _profile(fit: Fit) -> Profile:
    return inspect(fit.file.path, fit.model.target, **fit.reading)


def _study(fit: Fit, assessed: str, by: str, latest: str, level: str) -> RatioStudy:
    options: dict[str, Any] = {"latest": bool(latest), **fit.reading}
    if level:
        options["assessment_level"] = number("assessment_level", level)
    if assessed:
        overruled = SaleOptions.of(fit.model.settings)  # on this page, for this same file
        options |= {name: getattr(overruled, name) for name in OVERRULES}
        options["target"] = fit.model.target
    with TURNS:  # it may fit the model again several times
        return ratio_study(assessed or fit.model, fit.file.path, by or None, **options)


def _page(request: Request, view: View, problems: Problems, entered: dict[str, str]) -> Response:
    fit = view.fit
    context: dict[str, Any] = dict.fromkeys(("index", "screened", "study", "profile"))
    with problems.at("data"):
        context |= {"profile": fit.kept(_profile)}
        context |= {"screened": fit.kept(_screened, current_language())}
        context["index"] = fit.kept(_index) if fit.valuer.market else None
        if "assessed" in entered:
            with problems.at("study"):
                context["study"] = fit.kept(_study, *(entered.get(name, "") for name in STUDY))
    own = {
        name: ",".join(map(str, fit.model.settings.own_options.get(name, ()))) for name in OVERRULES
    }
    context |= {"entered": own | entered, "reason_text": reason_text, "shown_rows": SHOWN_ROWS}
    return page(request, view, "market", problems, **context)


@router.get("")
def show(request: Request, view: Viewed) -> Response:
    return waiting(request, view, "market") or _page(request, view, Problems(), {})


@router.post("/study")
def study(request: Request, view: Viewed, texts: Texts) -> Response:
    return _page(request, view, Problems(), texts)


@router.post("/fit")
def overrule(request: Request, view: Viewed, texts: Texts) -> Response:
    """Fit the automatic model again, with the user's own verdict on some rows."""
    fit, problems = view.fit, Problems()
    if fit.chosen is None:
        raise HTTPException(404)
    added: dict[str, Any] = {"auto": True}
    for name in (name for name in OVERRULES if name in filled(texts)):
        with problems.at(name):
            added[name] = row_numbers(name, texts[name])
    if problems:
        return _page(request, view, problems, texts)
    view.work.start("market", fit.file, fit.chosen, {"auto": added})
    return go(view.latest("/market"))


@router.get("/index/picture")
def index_picture(view: Viewed, width: int | None = None) -> Response:
    return image(lambda: plots.market_index(view.fit.kept(_index)), width)


@router.get("/index")
def index_file(request: Request, view: Viewed) -> Response:
    fit = view.fit
    return table_file(
        request, fit.file_name(f"-index{ending_like(fit.file)}"), fit.kept(_index).save
    )


@router.get("/screened")
def screened_file(request: Request, view: Viewed) -> Response:
    fit = view.fit
    name = fit.file_name(f"-screened{ending_like(fit.file)}")
    return table_file(request, name, fit.kept(_screened, current_language()).save)
