"""What each channel brought over a span of dates, with its charts."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from fitline import plots
from fitline.media.attribution import ChannelAttribution, attribute
from fitline.media.returns import returns_of
from fitline.messages import _
from fitline.web.fits import Fit
from fitline.web.forms import Problems, Texts
from fitline.web.pages import image, page
from fitline.web.shelf import Viewed
from fitline.web.steps.plan import channels
from fitline.web.work import View

router = APIRouter(prefix="/returns")
SPAN = ("start", "end", "region")


def _attribution(fit: Fit, names: tuple[str, ...]) -> ChannelAttribution:
    return attribute(fit.model, fit.file.path, channels=names, **fit.reading)


def _pictures(whole: ChannelAttribution) -> dict[str, str]:
    titles = {"returns": _("Returns"), "waterfall": _("Waterfall")}
    if whole.clock:
        titles |= {"contributions": _("Contributions"), "timeline": _("Actual and fitted")}
    if whole.clock and (media := whole.model.media):
        titles |= {"carryover": _("Carry-over")}
        titles |= {"backtest": _("Test on later periods")} if media.backtest else {}
    return titles


def _page(request: Request, view: View, texts: dict[str, str]) -> Response:
    fit, problems = view.fit, Problems()
    names = tuple(channels(view, texts or None))
    span = {name: texts.get(name, "") for name in SPAN}
    context: dict[str, Any] = {"whole": None, "found": None, "names": names, "span": span}
    if names:
        with problems.at("data"):
            context["whole"] = whole = fit.kept(_attribution, names)
            context["pictures"] = _pictures(whole)
            with problems.at("span"):
                context["found"] = returns_of(whole.within(*(t or None for t in span.values())))
    return page(request, view, "returns", problems, **context)


@router.get("")
def show(request: Request, view: Viewed) -> Response:
    return _page(request, view, {})


@router.post("")
def change(request: Request, view: Viewed, texts: Texts) -> Response:
    return _page(request, view, texts)


@router.get("/pictures/{kind}")
def picture(
    request: Request,
    view: Viewed,
    kind: str,
    channel: Annotated[list[str], Query()],
    width: int | None = None,
) -> Response:
    model, whole = view.fit.model, view.fit.kept(_attribution, tuple(channel))
    if kind not in _pictures(whole):
        raise HTTPException(404)
    span = [request.query_params.get(name) or None for name in SPAN]
    rows = whole if kind == "backtest" else whole.within(*span)
    return image(lambda: plots.draw(kind, model, rows), width)
