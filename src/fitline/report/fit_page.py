"""The report on a fit, for a reader who is no statistician."""

from collections.abc import Mapping
from typing import Any

from fitline.data.tensors import is_table
from fitline.drawing.page import Page, embedded, page
from fitline.errors import FitlineError
from fitline.io.inputs import open_table
from fitline.io.streams import collected
from fitline.media.page import media_page
from fitline.messages import _, ngettext
from fitline.model import outline
from fitline.model.model import Model
from fitline.plots.kinds import draw
from fitline.plots.sample import Sample, sample_for
from fitline.plots.scenes import suitable
from fitline.report import findings
from fitline.spelling import Option
from fitline.valuation.study import study_if_suited

MAX_TERMS = 2_000


def report(
    model: Model,
    data: Any,
    y: Any = None,
    *,
    weights: Any = None,
    name: str | None = None,
    ratios: bool | None = None,
    by: str | None = None,
    latest: bool = False,
    start: Any = None,
    end: Any = None,
    budget: float | str | None = None,
    goal: float | str | None = None,
    margin: float | str | None = None,
    periods: int | None = None,
    limits: Mapping[str, Any] | None = None,
    band: float | str | None = None,
    by_region: bool = False,
    at: Mapping[str, Any] | None = None,
) -> Page:
    """One self-contained HTML page on `model` and `data`, which it calls `name`.

    A table of prices gets a ratio study unless `ratios` is false. `by` and `latest` shape it.
    A media model gets a page of its own, with returns from `start` to `end` and a plan: the last
    keywords are `fitline.plan`'s.
    """
    data = collected(data)  # the page reads it several times
    planning: dict[str, Any] = {
        "start": start,
        "end": end,
        "budget": budget,
        "goal": goal,
        "margin": margin,
        "periods": periods,
        "band": band,
    }
    planning |= {"limits": limits or None, "by_region": by_region or None, "at": at or None}
    given = {option: value for option, value in planning.items() if value is not None}
    if model.media:
        return media_page(model, data, name, **given)
    if given:
        text = _("{option} is for a media model. Name the columns of spend with {channels}.")
        raise FitlineError(text, option=Option(next(iter(given))), channels=Option("channels"))
    sample = sample_for(model, data, y, weights)
    worth, worth_notes = findings.worth(model)
    sales = open_table(data, model.settings) if is_table(data) else data
    study, why_not = study_if_suited(
        model, sales, sample.total, ratios=ratios, by=by, latest=latest
    )
    count = model.goodness.count
    fitted = ngettext("Fitted on {count:,} row.", "Fitted on {count:,} rows.", count)
    source = [_("Data: {name}.").format(name=name)] if name else []
    return page(
        "fitline.report",
        "fit.html",
        title=_("What explains {target}").format(target=model.target),
        subtitle=" ".join([*source, fitted.format(count=count)]),
        equation=outline.equation(model),
        method=outline.headline(model)[1:],
        figures=findings.figures(model),
        closeness=findings.closeness(model, sample),
        worth=worth,
        worth_notes=worth_notes,
        accounting=outline.accounting(model),
        warnings=findings.warnings(model, sample),
        limits=findings.limits() + why_not,
        study=study,
        pictures=_pictures(model, sample),
        validation=model.validation and model.validation.table(),
        coefficients=outline.coefficient_table(model, MAX_TERMS) if model.lists_terms else None,
        statistics=outline.fit_statistics(model) + outline.reading_of_terms(model),
        columns=findings.columns(model),
    )


def _pictures(model: Model, sample: Sample) -> list[tuple[str, str, str]]:
    """Each one's address, its words for a reader who cannot see it, and how to read it."""
    guides = {
        "fit": _(
            "Each dot is a row, and the line is the model. "
            "About 19 new rows in 20 should fall inside the wider band."
        ),
        "coefficients": _(
            "The further a dot lies from zero, the more that feature matters. "
            "Where its line crosses zero, the data cannot tell which way it acts."
        ),
        "surface": _(
            "The sheet is the model. A dot above it is a row that the model puts too low."
        ),
        "residuals": _(
            "A residual is the actual value less the predicted one. An even, shapeless cloud is "
            "a good sign. A bend means that the model misses a curve, and a funnel that it is "
            "surer of some rows than of others."
        ),
        "correlation": _(
            "Near 1, two columns rise together; near -1, one falls as the other rises. "
            "The effects of two closely related features are hard to tell apart."
        ),
        "path": _(
            "A penalty pulls the coefficients towards zero. "
            "The dotted line marks the penalty that validation chose."
        ),
        "response": _("Where a curve flattens, more spend on that channel adds little."),
        "loss": _("The descent has finished when the curve lies flat on the dashed line."),
    }
    kinds = [kind for kind in guides if kind in suitable(model)]
    if len(model.features) > 2 and "surface" in kinds:
        kinds.remove("surface")
    figures = {kind: draw(kind, model, sample) for kind in kinds}
    return [
        (embedded(figure), figure.description, guides[kind]) for kind, figure in figures.items()
    ]
