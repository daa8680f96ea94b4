"""The options of `fitline fit` that make a media model."""

from collections import defaultdict
from typing import Any

import click

from fitline.cli import common
from fitline.messages import _


def _by_name(_context: click.Context, _option: click.Parameter, words: tuple[str, ...]) -> Any:
    return common.assignments(words) or None


def _ranges(_context: click.Context, _option: click.Parameter, words: tuple[str, ...]) -> Any:
    return {name: _parts(text) for name, text in common.assignments(words).items()} or None


def _lifts(_context: click.Context, _option: click.Parameter, words: tuple[str, ...]) -> Any:
    tests = defaultdict(list)
    for word in words:
        for name, text in common.assignments([word]).items():
            tests[name].append(_parts(text))
    return dict(tests) or None


def _parts(text: str) -> list[str]:
    return text.replace("：", ":").split(":")


media_options = common.stacked(
    click.option(
        "--channels",
        metavar="A,B",
        callback=common.names,
        help=_("Columns of spend: give them diminishing returns and carry-over."),
    ),
    click.option("--spend", metavar="FILE", help=_("A table of spend: date, channel and amount.")),
    click.option(
        "--time", metavar="COL", help=_("With channels or --test-latest: the column of dates.")
    ),
    click.option("--region", metavar="COL", help=_("With channels: the column of regions.")),
    click.option(
        "--holidays", metavar="COUNTRY", help=_("Allow for a country's holidays, as in US.")
    ),
    click.option(
        "--exposure",
        metavar="COL=CHANNEL",
        multiple=True,
        callback=_by_name,
        help=_("A column, such as clicks, that is how a channel works."),
    ),
    click.option(
        "--roi",
        metavar="A=LEAST:MOST",
        multiple=True,
        callback=_ranges,
        help=_("A plausible range for a channel's return."),
    ),
    click.option(
        "--lift",
        metavar="A=SPEND:GAIN:ERROR",
        multiple=True,
        callback=_lifts,
        help=_("A lift test: the change in a period's spend and target, and its standard error."),
    ),
)
