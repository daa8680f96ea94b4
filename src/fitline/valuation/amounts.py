"""Amounts of money as a valuation prints them."""

import math
from typing import TYPE_CHECKING

from fitline.messages import ngettext
from fitline.model import effects
from fitline.valuation.lines import Line

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal


def money(appraisal: "Appraisal", amount: float, signed: bool = False) -> str:
    return effects.money(appraisal.model, amount, signed)


def others(count: int) -> str:
    """The title of the line that sums those not shown."""
    text = ngettext("{count} other attribute", "{count} other attributes", count)
    return text.format(count=count)


def footed(
    appraisal: "Appraisal", start: float, amounts: dict[Line, float], listed: list[Line]
) -> list[float]:
    """The listed amounts and the sum of the rest, rounded so that they still lead to the total."""
    digits = effects.decimals(appraisal.model)
    exact = [amounts[t] for t in listed] + [sum(n for t, n in amounts.items() if t not in listed)]
    rounded = [round(amount, digits) for amount in exact]
    short = round(start + sum(exact), digits) - round(start, digits) - sum(rounded)
    step = math.copysign(10.0**-digits, short)
    nearest = sorted(
        range(len(exact)), key=lambda p: (not exact[p], (rounded[p] - exact[p]) / step)
    )
    for index in nearest[: round(short / step)]:
        rounded[index] += step
    return rounded
