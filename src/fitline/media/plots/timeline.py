"""A market over time: the fit, the contributions, and the test on later periods."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.arrays import Floats
from fitline.drawing.sheet import Sheet, panel_title
from fitline.drawing.style import BLUE, GRID, INK, MUTED, ORANGE, SERIES, name_axis, short
from fitline.errors import FitlineError
from fitline.media.attribution import ChannelAttribution, attribute
from fitline.media.records import periods_text
from fitline.media.tuning import tuning_of
from fitline.messages import _
from fitline.model.model import Model
from fitline.spelling import Option

SIZE = (7.5, 3.2)
PALE = "#D5DAE0"
STACKED = SERIES[:6]  # further channels are shown as one
MAX_STACKED_PERIODS = 400  # with more, neighbours are averaged, or the bands could not be seen


def timeline(model: Model, data: Any, *, ax: Axes | None = None) -> Figure:
    """The actual target and the model's, period by period, over all regions."""
    found = attribute(model, data)
    series, (sheet, panel) = found.series, _panel(ax, found, found.series.dates)
    width = 1.3 if len(series.dates) <= MAX_STACKED_PERIODS else 0.6
    panel.plot(series.dates, series.actual, color=INK, linewidth=0.8 * width, label=_("Actual"))
    panel.plot(series.dates, series.expected, color=ORANGE, linewidth=width, label=_("Model"))
    caption = _("A long run on one side of the actual line means that the model misses something.")
    return sheet.finish(_("Actual and fitted {target}").format(target=model.target), caption)


def contributions(model: Model, data: Any, *, ax: Axes | None = None) -> Figure:
    """What each channel added in each period, stacked, with the base and without."""
    found = attribute(model, data)
    series = found.series
    ranked = sorted(series.contributions.items(), key=lambda item: -item[1].sum())
    if len(ranked) > len(STACKED):
        rest = sum(values for _name, values in ranked[len(STACKED) :])
        ranked = [*ranked[: len(STACKED)], (_("Other channels"), np.asarray(rest))]
    count = len(series.dates)
    run = 1 if count <= MAX_STACKED_PERIODS else 7 * math.ceil(count / 7 / MAX_STACKED_PERIODS)
    whole = count // run * run
    table = np.array([series.dates, series.base, *(values for _name, values in ranked)])
    dates, *layers = table[:, :whole].reshape(len(table), -1, run).mean(axis=2)
    sheet = Sheet(ax, 2, columns=1, size=(SIZE[0], 1.6 * SIZE[1]))
    # A leading space keeps a name that starts with an underscore in the legend.
    labels = [_("Base"), *(f" {short(name, 24)}" for name, _values in ranked)]
    colours, titles = [PALE, *STACKED, MUTED], (_("With the base"), _("The channels alone"))
    for first, (panel, title) in enumerate(zip(sheet.axes, titles, strict=True)):
        panel.stackplot(
            dates, layers[first:], labels=labels[first:], colors=colours[first:], linewidth=0
        )
        _name_axes(panel, found, dates)
        panel_title(panel, title)
    notes = [_("Each band is what a channel added, carry-over included.")]
    if run > 1:
        text = _("Each point is the average of {periods}.")
        notes.append(text.format(periods=periods_text(run, tuning_of(model))))
    return sheet.finish(_("Contributions over time"), " ".join(notes))


def backtest(model: Model, data: Any, *, ax: Axes | None = None) -> Figure:
    """The latest periods, as predicted by models that were fitted without them."""
    test = model.media.backtest if model.media else None
    if not test or not len(test.dates):
        text = _("Only a model fitted with {channels}, on enough dated rows, has this test.")
        raise FitlineError(text, channels=Option("channels"))
    found = attribute(model, data)
    series = found.series
    shown = (series.dates >= test.dates[0] - np.ptp(test.dates) / 2) & (
        series.dates <= test.dates[-1]
    )
    sheet, panel = _panel(ax, found, np.append(series.dates[shown], test.dates))
    panel.axvspan(
        test.dates[0], test.dates[-1], color=GRID, alpha=0.6, zorder=0, label=_("Test periods")
    )
    panel.plot(
        series.dates[shown], series.actual[shown], color=INK, linewidth=1.1, label=_("Actual")
    )
    panel.plot(test.dates, test.predicted, color=BLUE, linewidth=1.8, label=_("With channels"))
    look: dict[str, Any] = {"color": ORANGE, "linewidth": 1.4, "linestyle": "--"}
    panel.plot(test.dates, test.predicted_without, label=_("With no channels"), **look)
    return sheet.finish(_("The test on later periods"), test.describe())


def _panel(ax: Axes | None, found: ChannelAttribution, dates: Floats) -> tuple[Sheet, Axes]:
    sheet = Sheet(ax, size=SIZE)
    _name_axes(sheet.axes[0], found, dates)
    return sheet, sheet.axes[0]


def _name_axes(panel: Axes, found: ChannelAttribution, dates: Floats) -> None:
    assert found.clock
    name_axis(panel.xaxis, found.clock, dates)
    name_axis(panel.yaxis, found.model.design.target, found.series.expected)
    panel.set_xlabel("" if found.clock.kind == "date" else panel.get_xlabel())
    panel.margins(x=0)
