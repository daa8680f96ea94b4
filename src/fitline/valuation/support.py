"""The sales behind each rate of a grid, so that a reviewer sees which adjustments rest on few."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.messages import _
from fitline.model.effects import Attribute, Row, quantiles, shown, title
from fitline.model.model import Model
from fitline.model.results.table import Cells
from fitline.valuation import wording
from fitline.valuation.home import known_of, level_of
from fitline.valuation.likeness import lot_numbers
from fitline.valuation.records import roles_of

if TYPE_CHECKING:
    from fitline.valuation.results import Appraisal


def support(appraisal: "Appraisal") -> Cells:
    """Return a heading, and a row for each column by which some sale is adjusted."""
    a, rows = appraisal, [[_("Adjustment"), _("Rate"), _("Sales in the model's fit")]]
    homes = [a.known, *(known_of(sale.home) for sale in a.comparables or ())]
    # Block 5 of one street tells nothing of block 5 in another, so those counts would mislead.
    nested = [*roles_of(a.model).building[1:], *lot_numbers(a.model)]
    for line in wording.grid_lines(a) if a.comparables else ():
        rate = wording.rate_text(a, line)
        if a.own_rates(line):
            rows.append([wording.line_title(a, line), rate, _("none: it is the appraiser's")])
        elif wording.is_adjusted(a, line):
            for part in a.lines.parts(line):
                having = [home for home in homes if home.keys() >= set(part)]
                differs = len({shown(a.model, part, home) for home in having}) > 1
                is_place = part[0] in a.lines.location
                if part[0] in a.known and part[0] not in nested and (differs or is_place):
                    rows.append([title(part), rate, _counted(a.model, part, having)])
    return rows


def _counted(model: Model, part: Attribute, homes: list[Row]) -> str:
    """Count the sales at each level that these homes have, or else all with a known value."""
    name, stats = part[0], model.column_stats
    if name in stats.counts:
        counts = [stats.counts[name].get(level_of(home[name])) for home in homes]
    else:
        extent = stats.extents[name]
        if not np.isin(quantiles(model, name), (extent.low, extent.high)).all():
            return f"{extent.count:,}"
        # A number with two values, such as a mark for waterfront, is counted by its mean.
        ones = round(extent.count * (extent.mean - extent.low) / (extent.high - extent.low))
        counts = [ones if home[name] == extent.high else extent.count - ones for home in homes]
    found = dict(zip((shown(model, part, home) for home in homes), counts, strict=True))
    return "; ".join(
        f"{level} ({f'{n:,}' if n else _('few or none')})" for level, n in found.items()
    )
