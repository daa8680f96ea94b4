"""The report on a media model, for a reader who has a budget to decide."""

from typing import Any

from fitline.drawing.page import Page, embedded, page
from fitline.errors import listing
from fitline.formatting import amount, figure
from fitline.media.attribution import attribute
from fitline.media.plan import plan as make_plan
from fitline.media.plots import bars, curves, timeline
from fitline.media.records import Backtest
from fitline.media.results import Allocation
from fitline.media.returns import Returns, returns_of
from fitline.messages import _
from fitline.model import outline
from fitline.model.model import Model

MAX_PANELS = 24  # with more channels, their curves are left out
MAX_CONTROLS = 30  # that are named


def media_page(
    model: Model,
    data: Any,
    name: str | None,
    *,
    start: Any = None,
    end: Any = None,
    **planning: Any,
) -> Page:
    """Returns from `start` to `end`, and a plan by the keywords of `fitline.plan`.

    By default the budget is the current spend.
    """
    assert model.media
    if not planning.keys() & {"budget", "goal", "margin"}:
        planning = planning | {"budget": "100%"}
    plan, whole, test = make_plan(model, **planning), attribute(model, data), model.media.backtest
    assert isinstance(plan, Allocation)
    rows = whole.within(start, end)
    found = returns_of(rows)
    figures: dict[str, Any] = {
        "returns": bars.returns(model, found),
        "waterfall": bars.waterfall(model, found),
        "split": bars.split(plan),
    }
    if rows.clock:
        figures["contributions"] = timeline.contributions(model, rows)
        figures["timeline"] = timeline.timeline(model, rows)
    if test and len(test.dates):
        figures["backtest"] = timeline.backtest(model, whole)
    if len(found.channels) <= MAX_PANELS:
        figures["response"] = curves.response(
            model, plan, periods=planning.get("periods"), at=planning.get("at")
        )
        figures |= {"carryover": curves.carryover(model)} if rows.clock else {}
    tests = [one.describe(c.name) for c in model.media.channels for one in c.comparisons]
    source = [_("Data: {name}.").format(name=name)] if name else []
    return page(
        "fitline.media",
        "media.html",
        title=_("What each channel brings to {target}").format(target=model.target),
        subtitle=" ".join([*source, found.remarks[0]]),
        tiles=_tiles(found),
        returns=found,
        plan=plan,
        plan_warnings=[line for line in plan.warnings if line not in found.warnings],
        pictures={kind: (embedded(drawn), drawn.description) for kind, drawn in figures.items()},
        verdict=_verdict(test),
        tests=tests,
        method=_method(model, [*tests, test.describe()] if test else tests),
        shapes=[[row[0], *row[3:]] for row in model.media.table()],
        validation=model.validation and model.validation.table(),
        accounting=outline.accounting(model),
    )


def _tiles(found: Returns) -> list[tuple[str, str]]:
    whole = found.all_channels
    tiles = [(_("Spend"), amount(whole.spend))]
    tiles.append(
        (_("Added {target}").format(target=found.target), amount(whole.contribution.value))
    )
    if whole.roi:
        tiles.append((_("Return"), figure(whole.roi.value, 3)))
    if found.total > 0:
        tiles.append((_("Due to the channels"), f"{whole.contribution.value / found.total:.0%}"))
    return tiles


def _method(model: Model, elsewhere: list[str]) -> list[str]:
    """The summary's lines, less those that the page has `elsewhere`; and the controls."""
    lines = [line for line in outline.headline(model) if line not in elsewhere]
    if controls := model.table_schema.named("feature"):
        lines.append(_("Controls: {columns}.").format(columns=listing(controls, MAX_CONTROLS)))
    return lines


def _verdict(test: Backtest | None) -> list[str]:
    if not test:
        return [_("There are too few rows to test the model on any that it has not seen.")]
    text = _("Knowing the spend did not help to predict unseen rows.")
    if test.passed:
        text = _(
            "Knowing the spend cut the error on unseen rows by {share:.0%}. So spend predicts the "
            "target, which does not prove that it causes it."
        )
    lines = [text.format(share=1 - test.rmse / (test.rmse_without or 1))]
    return lines if len(test.dates) else [*lines, test.describe()]
