"""The one meaning of time: which column tells it, which tells a panel's units, and the period.

Lags, leads and differences follow it, and so do Newey–West errors.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Integers
from fitline.io.batch import DAYS_IN_YEAR, Batch, Column
from fitline.messages import _

SLACK = 0.15  # of a period: months and quarters differ in length by less
ODD_SHARE = 0.1  # of the steps may be off the calendar, as when a firm moves its year end
UNEVEN = 1e30  # a period so long that every step counts as one, for times with no calendar
FIRST_MONTH, LAST_MONTH = 150001, 230012  # numbers such as 202401 lie between these
SATURDAY = 2  # days after 1 January 1970


@dataclass(frozen=True)
class Timeline:
    """Puts a table's rows in order of time, within each unit."""

    time: Column | None = None  # without one, each row follows the unit's row before it
    entity: Column | None = None
    period: float | None = None  # without one, a period is a time that the table has

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.time, self.entity) if column]

    def measured(self, rows: Batch) -> "Timeline":
        """Return this timeline with the period that the rows show."""
        steps = replace(self, period=UNEVEN).steps(rows)[1]
        if not self.time or not (steps := steps[steps > 0]).size:
            return self
        period = usual_step(steps, ODD_SHARE)
        if self.time.kind == "date" and round(period * DAYS_IN_YEAR) == 1:
            days = np.floor((rows.numbers[self.time.name] - 1970) * DAYS_IN_YEAR + 1e-6)
            if not ((days - SATURDAY) % 7 < 2).any():  # trading days, where Monday follows Friday
                return self
        is_odd = np.abs(steps / period - np.round(steps / period)) > SLACK
        return replace(self, period=UNEVEN if is_odd.mean() > ODD_SHARE else period)

    def steps(self, rows: Batch) -> tuple[Integers, Floats]:
        """Return the rows' indices in order of unit and time, and the time from each to the next.

        A step is NaN between two units, and beside a row that lacks its unit or its time.
        """
        units = _values(rows, self.entity) if self.entity else np.zeros(rows.size)
        if not self.time:
            order = np.argsort(units, kind="stable")
            return order, np.where(np.diff(units[order]) == 0, 1.0, np.nan)
        times = _in_months(_values(rows, self.time))
        if not self.period:
            times = np.where(np.isnan(times), np.nan, np.unique(times, return_inverse=True)[1])
        order = np.lexsort((times, units))
        return order, np.where(np.diff(units[order]) == 0, np.diff(times[order]), np.nan)

    def places(self, rows: Batch, reach: int) -> tuple[Integers, Integers]:
        """Return the rows' indices in order, and their places on one line of periods.

        The units stand one after the other, and more than `reach` periods apart.
        """
        order, steps = self.steps(rows)
        periods = np.maximum(np.round(steps / (self.period or 1)), steps != 0)
        return order, np.append(0, np.cumsum(np.fmin(periods, reach + 1), dtype=np.int64))

    def is_in_order(self, rows: Batch) -> bool:
        """Whether the rows are one series, and each is later than the one above it."""
        order, steps = self.steps(rows)
        return bool((np.diff(order) == 1).all() and (steps > 0).all())

    def describe(self) -> str:
        time = self.time.name if self.time else _("the order of the rows")
        if self.entity:
            text = _("Time follows {time}, within each {entity}.")
            return text.format(time=time, entity=self.entity.name)
        return _("Time follows {time}.").format(time=time)


def usual_step(steps: Floats, shorter: float = 0.5) -> float:
    """Return the period behind these steps in time, of which a share may be `shorter` than it."""
    typical = np.quantile(steps, shorter, method="lower")
    return float(steps[np.abs(steps / typical - 1) < SLACK].mean())


def _values(rows: Batch, column: Column) -> Floats:
    """The column's numbers, or its levels' codes; NaN for a gap."""
    if levels := rows.levels.get(column.name):
        return np.where(levels.codes < 0, np.nan, levels.codes)
    return rows.numbers[column.name]


def _in_months(times: Floats) -> Floats:
    """Numbers such as 202312 and 202401 as a count of months. Other times stay as they are."""
    years, months = np.divmod(times, 100)
    is_other = (times < FIRST_MONTH) | (times > LAST_MONTH) | (months < 1) | (months > 12)
    return times if is_other.any() else 12 * years + months
