"""The printable page for one valuation."""

from functools import partial
from typing import TYPE_CHECKING, Any

from fitline.drawing.page import Page, embedded, page
from fitline.messages import _
from fitline.model import outline
from fitline.model.effects import money
from fitline.valuation import plots, wording
from fitline.valuation.addresses import address_text
from fitline.valuation.support import support
from fitline.valuation.wording import MARK, footnotes, grid, reconciliation

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal

SALES_ACROSS = 5  # as many as fit the width of a sheet


def valuation_page(appraisal: "Appraisal", source: str = "") -> Page:
    """The value, its reasons and the comparable sales. `source` names the model and its data."""
    model, reasons = appraisal.model, wording.reasons(appraisal)
    figure, lines = wording.headline(appraisal, on_page=True)
    count = len(appraisal.comparables or ())
    return page(
        "fitline.valuation",
        "valuation.html",
        title=wording.heading(appraisal),
        subtitle=_("An estimate of {target} from a model of {count:,} sales.").format(
            target=model.target, count=model.goodness.count
        )
        + f" {source}".rstrip(),
        appraisal=appraisal,
        figure=figure,
        lines=lines,
        money=partial(money, model),
        rounded=lambda amount: wording.in_currency(appraisal, wording.rounded(amount)),
        reasons=reasons,
        longest=max((abs(reason.amount) for reason in reasons), default=0) or 1,
        grid=grid(appraisal),
        sheets=[range(at, min(at + SALES_ACROSS, count)) for at in range(0, count, SALES_ACROSS)],
        footnotes=footnotes(appraisal),
        support=support(appraisal),
        overrules=wording.overrules(appraisal),
        reconciliation=reconciliation(appraisal),
        pictures=[(embedded(figure), figure.description) for figure in _pictures(appraisal)],
        address_text=address_text,
        mark=MARK,
        equation=outline.equation(model),
        error=model.auto.describe()[-1] if model.auto else outline.headline(model)[0],
    )


def _pictures(appraisal: "Appraisal") -> list[Any]:
    if not appraisal.comparables:
        return []
    index = appraisal.index
    return [plots.comparables(appraisal), *([plots.market_index(index)] if index else [])]
