"""What a reader must know before acting on a plan, in plain words."""

from collections.abc import Sequence

from fitline.design.periods import carriers, clocks
from fitline.errors import listing
from fitline.formatting import amount
from fitline.media.channels import Channel
from fitline.media.results import Estimate, Outcome, Share
from fitline.media.surface import Surface
from fitline.messages import _
from fitline.model.effects import Row, plain, shown
from fitline.spelling import Option


def notes(surface: Surface, held: Row) -> list[str]:
    model, timed = surface.model, clocks(surface.model.design)
    lines = [_("Amounts are for one row of the data. Intervals are for the average of such rows.")]
    if carriers(model.design):
        lines = [
            _(
                "Amounts are for one period, with the spend kept up, so returns include what "
                "carries over. Intervals are for the average of such periods."
            )
        ]
    if model.design.transform:
        lines.append(_("Predictions are medians, in the target's own unit."))
    undated = [name for name in timed & held.keys() if plain(model, name, held[name]) is None]
    for name in surface.averaged:
        lines.append(_("The season is the average one, unless {name} is set.").format(name=name))
    if model.auto:
        lines.append(_("Marginal returns are averaged over a tenth of the range on each side."))
    if fixed := [f"{name}={shown(model, (name,), held)}" for name in held if name not in undated]:
        lines.append(_("Held fixed: {values}.").format(values=listing(fixed, 12)))
    if model.penalty or model.descent:
        lines.append(
            _("Intervals are those of least squares on the same terms, with no penalty or sign.")
            if surface.witness or (model.tuning and model.tuning.hyperparameters)
            else _("There are too many terms for the rows to give intervals.")
        )
    return lines


def model_warnings(surface: Surface, held: Row) -> list[str]:
    model, lines = surface.model, []
    for part in (model.tuning, model.descent):
        lines += part.warnings() if part else []
    if tangled := _tangled(surface):
        lines.append(
            _(
                "The effects of {names} cannot be told from those of other columns, so their "
                "returns and intervals mean nothing. Remove a column that repeats others."
            ).format(names=listing(tangled))
        )
    for name, value in held.items():
        seen = model.column_stats.extents.get(name)
        if isinstance(value, str):
            known = value in model.column_stats.counts[name]
        else:
            known = not seen or seen.low <= value <= seen.high or name in clocks(model.design)
        if not known:
            lines.append(
                _("The data has nothing like {name}={value}, so this is an extrapolation.").format(
                    name=name, value=shown(model, (name,), held)
                )
            )
    return lines


def split_warnings(
    surface: Surface, channels: Sequence[Channel], split: dict[str, Share], gain: Estimate
) -> list[str]:
    lines, terms = [], surface.model.design.terms
    touched = [term for term in terms if not split.keys().isdisjoint(term.columns)]
    if len(split) > 1 and all(not f.function for term in touched for f in term.numeric):
        lines.append(
            _(
                "This model has no diminishing returns, so it pushes channels to their "
                "limits. Fit one with terms such as saturate({name}), or with {auto}."
            ).format(name=channels[0].name, auto=Option("auto", True))
        )
    if beyond := [c.name for c in channels if not c.seen_low <= split[c.name].spend <= c.seen_high]:
        lines.append(
            _("Spend on {names} is outside the range seen, so this is an extrapolation.").format(
                names=listing(beyond)
            )
        )
    if idle := [
        name
        for name, share in split.items()
        if share.marginal_return.value <= 0 and share.spend > share.low
    ]:
        lines.append(
            _("The last money on {names} adds nothing. A smaller budget may do as well.").format(
                names=listing(idle)
            )
        )
    if gain.lower is not None and gain.lower < 0 < gain.value:
        lines.append(_("The data cannot show that this split beats the historical one."))
    return lines


def comparison_warnings(plans: Sequence[Outcome]) -> list[str]:
    if beyond := [f"{plan.name} ({listing(plan.outside)})" for plan in plans if plan.outside]:
        return [
            _("These plans spend outside the range seen, and are extrapolations: {plans}.").format(
                plans=listing(beyond)
            )
        ]
    return []


def unaffordable(budget: float, channels: Sequence[Channel]) -> str:
    short = budget < sum(channel.low for channel in channels)
    text = _(
        "A budget of {budget} is more than the limits can take: the most for each channel adds up "
        "to {total} ({ends}). A budget is for one row of the data, such as a week, and spend stays "
        "within the range seen. Lower it, or raise a limit with {limits}."
    )
    if short:
        text = _(
            "A budget of {budget} is less than the limits need: the least for each channel adds up "
            "to {total} ({ends}). Spend stays within the range seen unless you set limits. "
            "Raise the budget, or lower a limit with {limits}."
        )
    ends = {channel.name: channel.low if short else channel.high for channel in channels}
    return text.format(
        budget=amount(budget),
        total=amount(sum(ends.values())),
        ends=listing(f"{name} {amount(end)}" for name, end in ends.items()),
        limits=Option("limits"),
    )


def _tangled(surface: Surface) -> list[str]:
    """The channels with a term that others explain exactly, or that helps to explain another."""
    witness = surface.witness
    if not witness or not witness.exact:
        return []
    sources = witness.column_map.sources(witness.design)
    terms = [index for alias in witness.exact.aliases for index in (alias.term, *alias.partners)]
    return [name for name in surface.channels if any(name in sources[index] for index in terms)]
