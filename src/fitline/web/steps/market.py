"""The sales behind a valuation: the market index, the rows screened out, and the ratio study."""

from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response

from fitline import plots
from fitline.data.profile import Profile, inspect
from fitline.io.writing import write_table
from fitline.valuation.market_index import MarketIndex
from fitline.valuation.options import SaleOptions, row_numbers
from fitline.valuation.records import reason_text
from fitline.valuation.sales import ScreenedRows, screen
from fitline.valuation.study import RatioStudy, ratio_study
from fitline.web.fits import OVERRULES, Fit
from fitline.web.fitting import TURNS
from fitline.web.forms import Problems, is_on, number
from fitline.web.pages import SHOWN_OR_SENT, go, image, page, waiting
from fitline.web.shelf import Viewed
from fitline.web.tables import ending_like, table_file
from fitline.web.work import View

router = APIRouter(prefix="/market")
STUDY = ("assessed", "by", "assessment_level", "date")
SHOWN_ROWS = 50  # of each reason


def _index(fit: Fit) -> MarketIndex:
    return fit.valuer.index()


def _screened(fit: Fit) -> ScreenedRows:
    return screen(fit.file.path, model=fit.model, **fit.reading)


def _profile(fit: Fit) -> Profile:
    return inspect(fit.file.path, fit.model.target, **fit.reading)


def _study(fit: Fit, assessed: str, by: str, level: str, date: str, latest: bool) -> RatioStudy:
    options: dict[str, Any] = {"latest": latest, "date": date or None, **fit.reading}
    if level:
        options["assessment_level"] = number("assessment_level", level)
    if assessed:
        overruled = SaleOptions.of(fit.model.settings)  # on this page, for this same file
        options |= {name: getattr(overruled, name) for name in OVERRULES}
        options["target"] = fit.model.target
    with TURNS:  # it may fit the model again several times
        return ratio_study(assessed or fit.model, fit.file.path, by or None, **options)


def _studied(view: View) -> RatioStudy:
    fit, entered = view.fit, view.entered("market")
    latest = is_on(entered, "latest") and bool(fit.valuer.market)
    return fit.kept(_study, *(entered.get(name, "") for name in STUDY), latest)


def _page(request: Request, view: View, problems: Problems) -> Response:
    """A study is slow, so it is made only for the model that it was asked of."""
    fit = view.fit
    context: dict[str, Any] = dict.fromkeys(("index", "screened", "study", "profile"))
    with problems.at("data"):
        context |= {"profile": fit.kept(_profile), "screened": fit.kept(_screened)}
        context["index"] = fit.kept(_index) if fit.valuer.market else None
        if view.entered("market").get("study") == fit.id:
            with problems.at("study"):
                context["study"] = _studied(view)
    context |= {"reason_text": reason_text, "shown_rows": SHOWN_ROWS}
    return page(request, view, "market", problems, **context)


@router.api_route("", methods=SHOWN_OR_SENT)
def show(request: Request, view: Viewed) -> Response:
    return waiting(request, view, "market") or _page(request, view, Problems())


@router.post("/fit")
def overrule(request: Request, view: Viewed) -> Response:
    """Fit the automatic model again, with the user's own verdict on some rows."""
    fit, problems, entered = view.fit, Problems(), view.entered("market")
    added = view.work.beside(fit).get("auto", fit).automatic
    if fit.chosen is None:
        raise HTTPException(404)
    for name in (name for name in OVERRULES if name in entered):
        with problems.at(name):
            added[name] = row_numbers(name, entered[name])
    if problems:
        return _page(request, view, problems)
    return go(view.start("market", fit.file, fit.chosen, {"auto": added}))


@router.get("/index/picture")
def index_picture(view: Viewed, width: int | None = None) -> Response:
    return image(lambda: plots.market_index(view.fit.kept(_index)), width)


@router.get("/{table}")
def saved_table(
    request: Request, view: Viewed, table: Literal["index", "screened", "study"]
) -> Response:
    fit = view.fit
    name = fit.file_name(f"-{table}{ending_like(fit.file)}")
    if table == "study":
        frames = [_studied(view).to_polars()]
        return table_file(request, name, lambda path: write_table(path, frames, None))
    return table_file(request, name, fit.kept(_index if table == "index" else _screened).save)
