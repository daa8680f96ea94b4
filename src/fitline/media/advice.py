"""What a reader must know before acting on a plan, in plain words."""

import math
from collections.abc import Sequence

from fitline.errors import listing
from fitline.media.channels import Channel
from fitline.media.limits import Bounds
from fitline.media.periods import carriers
from fitline.media.records import about, period_text, periods_text
from fitline.media.results import Allocation, PlanOutcome
from fitline.media.surface import Surface
from fitline.media.tuning import tuning_of
from fitline.media.vocabulary import is_exposure
from fitline.messages import _
from fitline.model.effects import Row, plain, shown
from fitline.model.model import Model
from fitline.spelling import Option


def notes(surface: Surface, held: Row, given: Row) -> list[str]:
    model, lines = surface.model, [_scope(surface)]
    if carriers(model.design):
        lines.append(_("Spend is taken to be even and kept up, so returns include carry-over."))
    if len(surface.held) > 1:
        lines.append(
            _("Amounts are for all {count:,} regions together.").format(count=len(surface.held))
        )
    if model.design.transform:
        lines.append(_("Predictions are medians, in the target's own unit."))
    lines += about(surface.averaged, _("The season is the average one, unless {names} is set."))
    unknown = {name for name, value in held.items() if plain(model, name, value) is None}
    hidden = unknown & model.design.clocks
    if model.media:
        hidden |= {*unknown, *model.media.usual, str(tuning_of(model).clock)} - given.keys()
        if model.media.usual.keys() - given.keys():
            lines.append(_("Other numbers stay at their recent averages."))
    fixed = [f"{name}={shown(model, (name,), held)}" for name in held if name not in hidden]
    return lines + about(fixed, _("Held fixed: {names}.")) + interval_notes(model)


def interval_notes(model: Model) -> list[str]:
    """Where the intervals are not the model's own, whose they are."""
    if (reference := model.uncertainty.reference) is model:
        return []
    if reference:
        return [
            _("Intervals are those of least squares on the same terms, with no penalty or sign.")
        ]
    return [_("There are too many terms for the rows to give intervals.")]


def span_note(model: Model, count: int, first: str, last: str) -> str:
    if count == 1:
        return _("Amounts are for the period dated {first}.").format(first=first)
    text = _("Amounts are for {periods}, dated {first} to {last}.")
    return text.format(periods=periods_text(count, tuning_of(model)), first=first, last=last)


def split_notes(
    model: Model, found: Allocation, channels: Sequence[Channel], bounds: Bounds, kept: list[str]
) -> list[str]:
    """How to read a split. `kept` are the channels whose spread over the regions stays as it is."""
    lines = []
    if found.band is not None and not all(c.low_set and c.high_set for c in channels):
        text = _("Unless you set its limits, a channel stays within {band:.0%} of current spend.")
        if bounds.moved:
            text = _(
                "This budget, or a limit, is far from current spend. Unless you set its limits, a "
                "channel stays within {band:.0%} of its share of the budget."
            )
        lines.append(text.format(band=found.band))
    if found.step < 1:
        text = _(
            "The gain from the whole band is not sure, so this plan uses {step:.0%} of it. To use "
            "all of it, give {band}."
        )
        lines.append(text.format(step=found.step, band=Option("band", found.band)))
    stopped = [c.name for c in channels if not found.channels[c.name].high and not c.high_set]
    text = _("The band keeps {names} at no spend, as now. To allow some, use {limits}.")
    lines += about(stopped, text, limits=Option("limits"))
    if model.media and (since := model.media.current_since) is not None:
        text = _("Spend has changed over time, so current spend is the average since {date}.")
        lines.append(text.format(date=period_text(since, tuning_of(model).dated)))
    lines += about(kept, _("The data shows no better spread over the regions for {names}."))
    if not math.isclose(found.budget, found.current_budget):
        lines.append(_("The current split is the same budget in the proportions of current spend."))
    if found.gain.lower is not None:
        lines.append(_("The gain's interval allows for the split having been picked as the best."))
    if not (model.media and model.media.backtest):
        lines.append(_("No gain counts as sure, since the model has had no test on later periods."))
    return lines


def fit_warnings(model: Model) -> list[str]:
    return [line for part in model.parts for line in part.warnings()]


def model_warnings(surface: Surface, held: Row) -> list[str]:
    model, lines = surface.model, fit_warnings(surface.model)
    text = _(
        "The effects of {names} cannot be told from those of other columns, so their "
        "returns and intervals mean nothing. Remove a column that repeats others."
    )
    lines += about(_tangled(surface), text)
    timed = model.design.clocks | ({tuning_of(model).clock} if model.media else set())
    for name, value in held.items():
        seen = model.column_stats.extents.get(name)
        if isinstance(value, str):
            known = value in model.column_stats.counts[name]
        else:
            known = not seen or not (value < seen.low or value > seen.high) or name in timed
        if not known:
            lines.append(
                _("The data has nothing like {name}={value}, so this is an extrapolation.").format(
                    name=name, value=shown(model, (name,), held)
                )
            )
    return lines


def split_warnings(surface: Surface, found: Allocation, channels: Sequence[Channel]) -> list[str]:
    terms, split = surface.model.design.terms, found.channels
    text = _(
        "The return on {names} is in doubt, so the plan holds its spend. To overrule that, give "
        "it limits with {limits}."
    )
    lines = about([c.name for c in channels if c.is_held], text, limits=Option("limits"))
    text = _("The return on {names} is in doubt, so no gain from moving its spend is sure.")
    lines += about([c.name for c in channels if c.cautions and not c.is_held], text)
    touched = [term for term in terms if not split.keys().isdisjoint(term.columns)]
    if len(split) > 1 and all(not f.function for term in touched for f in term.numeric):
        lines.append(
            _(
                "This model has no diminishing returns, so it pushes channels to their limits. "
                "Fit one with {channels}."
            ).format(channels=Option("channels"))
        )
    if surface.model.auto:
        text = _(
            "An automatic model's curves follow every wiggle of the data, and so does this plan. "
            "To plan a budget, fit a media model with {channels}."
        )
        lines.append(text.format(channels=Option("channels")))
    text = _("By name, {names} is not money, so it cannot share a budget. Plan with its spend.")
    lines += about([name for name in split if is_exposure(name)], text)
    text = _("Spend on {names} is outside the range seen, so this is an extrapolation.")
    lines += about([c.name for c in channels if not c.has_seen(split[c.name].spend)], text)
    idle = [name for name, s in split.items() if s.marginal_return.value <= 0 and s.spend > s.low]
    text = _("The last money on {names} adds nothing. A smaller budget may do as well.")
    lines += about(idle, text)
    if found.gain.lower is not None and found.gain.lower <= 0 < found.gain.value:
        lines.append(_("The data cannot show for sure that this split beats the current one."))
    return lines + _budget_warnings(found)


def comparison_warnings(plans: Sequence[PlanOutcome]) -> list[str]:
    beyond = [f"{plan.name} ({listing(plan.outside)})" for plan in plans if plan.outside]
    text = _("These plans spend outside the range seen, and are extrapolations: {names}.")
    return about(beyond, text)


def _budget_warnings(found: Allocation) -> list[str]:
    """Where a limit, and not the goal or the margin, settled the budget."""
    shares, cures = found.channels, {"band": Option("band"), "limits": Option("limits")}
    if found.goal is not None and all(share.spend <= share.low for share in shares.values()):
        text = _("The least spend allowed already reaches the goal. See {band} and {limits}.")
        return [text.format(**cures)]
    if found.margin is None:
        return []
    # Profit is at its peak, so a channel that rests on a limit would gain from going past it.
    more = [name for name, s in shares.items() if s.spend >= s.high > s.low]
    less = [name for name, s in shares.items() if 0 < s.spend <= s.low < s.high]
    raised = _("More spend on {names} would still pay. To allow it, see {band} and {limits}.")
    cut = _("The last unit on {names} still loses money. To cut further, see {band} and {limits}.")
    return about(more, raised, **cures) + about(less, cut, **cures)


def _scope(surface: Surface) -> str:
    tuning = tuning_of(surface.model)
    if surface.dates.size:
        first, last = (period_text(when, tuning.dated) for when in surface.dates[[0, -1]])
        return span_note(surface.model, surface.periods, first, last)
    if surface.periods > 1:
        return _("Amounts are for {count:,} rows of the data.").format(count=surface.periods)
    if carriers(surface.model.design):
        text = _("Amounts are for {period}. Intervals are for the average of such periods.")
        return text.format(period=periods_text(1, tuning))
    return _("Amounts are for one row of the data. Intervals are for the average of such rows.")


def _tangled(surface: Surface) -> list[str]:
    """The channels with a term that others explain exactly, or that helps to explain another."""
    reference = surface.model.uncertainty.reference or surface.model
    if not reference.unpenalised:
        return []
    sources = reference.column_map.sources(reference.design)
    terms = [
        index for alias in reference.unpenalised.aliases for index in (alias.term, *alias.partners)
    ]
    return [name for name in surface.channels if any(name in sources[index] for index in terms)]
