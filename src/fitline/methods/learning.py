"""The parameters that a formula's functions take from the data, such as a mean or knots."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fitline.data.dataset import Dataset
from fitline.data.devices import to_host
from fitline.design.block import Block
from fitline.design.column_map import level_order
from fitline.design.column_stats import ColumnStats
from fitline.design.design import Design, Factor, Term, rewritten
from fitline.design.distribution import Distribution
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.methods.problem import account_of, check_width


def with_learnt_parameters(rows: Dataset) -> Dataset:
    """The rows under a design whose functions know their parameters, from the complete rows.

    It takes a pass, and one more for each such function that stands inside another.
    """
    while rows.design.explicit and (factors := list(dict.fromkeys(_ready(rows)))):
        coded = [factor for factor in factors if factor.function == "Sum"]
        factors = [factor for factor in factors if factor not in coded]
        arguments = tuple(Term((f.inner or Factor("", f.columns),)) for f in factors)
        arguments += tuple(Term((Factor("C", factor.columns),)) for factor in coded)
        design = replace(rows.design, terms=arguments, drop_missing=True, fills=())
        found, survey = replace(rows, design=design).run(_distributions, True)
        account_of(survey, rows)
        assert survey and survey.column_stats
        learnt = dict(zip(factors, map(_learn, factors, found or ()), strict=True))
        learnt |= {f: _with_levels(f, design, survey.column_stats) for f in coded}
        rows = replace(rows, design=rewritten(rows.design, partial(_filled, learnt)))
    return rows


def _ready(rows: Dataset) -> Iterator[Factor]:
    """The factors that have yet to learn, and whose arguments have not."""
    for factor in rows.design.factors:
        if factor.is_open and not any(f.is_open for part in factor.operands for f in part.walk()):
            yield factor


def _distributions(block: Block) -> tuple[Distribution, ...]:
    return tuple(map(Distribution.of, to_host(block.x).T))


def _learn(factor: Factor, values: Distribution) -> Factor:
    function = factor.definition
    assert function.learn and function.usage
    try:
        return replace(factor, learnt=function.learn(values, factor.params))
    except ValueError:
        raise FitlineError(
            _("{name} runs from {low:g} to {high:g}. {usage}"),
            name=factor.inner.names()[0] if factor.inner else factor.columns[0],
            low=values.low,
            high=values.high,
            usage=function.usage(),
        ) from None


def _with_levels(factor: Factor, design: Design, column_stats: ColumnStats) -> Factor:
    """A sum-to-zero factor with the levels that the complete rows hold."""
    name = factor.columns[0]
    keys = sorted(column_stats.counts[name], key=partial(level_order(design), name))
    check_width(len(keys))
    labels = (column_stats.label(name, key) for key in keys)
    return replace(factor, levels=tuple(keys), labels=tuple(labels))


def _filled(learnt: dict[Factor, Factor], factor: Factor) -> Factor:
    return learnt.get(factor, factor)
