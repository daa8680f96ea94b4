"""What each channel brought over a span of dates, with its charts."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from fitline import plots
from fitline.media.attribution import ChannelAttribution, attribute
from fitline.media.returns import returns_of
from fitline.messages import _
from fitline.web.fits import Fit
from fitline.web.forms import Problems
from fitline.web.pages import SHOWN_OR_SENT, image, page
from fitline.web.shelf import Viewed
from fitline.web.steps.plan import channels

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


@router.api_route("", methods=SHOWN_OR_SENT)
def show(request: Request, view: Viewed) -> Response:
    fit, problems, names, entered = view.fit, Problems(), channels(view), view.entered("returns")
    span = dict.fromkeys(SPAN, "")
    context: dict[str, Any] = {"whole": None, "found": None, "names": names, "span": span}
    if names:
        with problems.at("data"):
            context["whole"] = whole = fit.kept(_attribution, names)
            context["pictures"] = _pictures(whole)
            # What was typed for another model counts only if this one has a field for it.
            fields = ["start", "end"] if whole.clock else []
            fields += ["region"] if fit.model.media and fit.model.media.region else []
            span |= {name: entered.get(name, "") for name in fields}
            with problems.at("span"):
                context["found"] = returns_of(whole.within(*(t or None for t in span.values())))
    return page(request, view, "returns", problems, **context)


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
