"""The printable page for one valuation."""

from fitline.messages import _
from fitline.model import outline
from fitline.report.page import Page, page
from fitline.valuation import wording
from fitline.valuation.results import Appraisal

SALES_ACROSS = 5  # as many as fit the width of a sheet


def valuation_page(appraisal: Appraisal) -> Page:
    """The value, its reasons and the comparable sales, in the current language."""
    model, reasons = appraisal.model, wording.reasons(appraisal)
    figure, lines = wording.headline(appraisal)
    count = len(appraisal.comparables or ())
    return page(
        "valuation.html",
        title=_("Valuation of one home"),
        subtitle=_("An estimate of {target} from a model of {count:,} sales.").format(
            target=model.target, count=model.goodness.count
        ),
        appraisal=appraisal,
        figure=figure,
        lines=lines,
        money=lambda amount, signed=False: wording.money(appraisal, amount, signed),
        reasons=reasons,
        longest=max((abs(reason.amount) for reason in reasons), default=0) or 1,
        grid=wording.grid(appraisal),
        sheets=[range(at, min(at + SALES_ACROSS, count)) for at in range(0, count, SALES_ACROSS)],
        grid_notes=wording.grid_notes(appraisal),
        mark=wording.MARK,
        equation=outline.equation(model),
        error=outline.headline(model)[0],
    )
