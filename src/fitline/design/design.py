"""What a model is made of: a target and terms, as plain data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np

from fitline.arrays import Floats
from fitline.design.block import sum_coded
from fitline.design.function import Function, Memory
from fitline.design.functions import bracketed, function_named
from fitline.design.imputation import Imputer
from fitline.io.batch import Batch, Batches, Column
from fitline.io.conditions import is_among
from fitline.io.timeline import Timeline

Transform = Literal["", "log", "log1p", "sqrt"]
TermRole = Literal["", "instrumented", "instrument"]  # the last two as in `| d ~ z`


@dataclass(frozen=True)
class Factor:
    """A function of columns: "" is the column itself, and "C" its levels."""

    function: str
    columns: tuple[str, ...]
    params: tuple[float, ...] = ()
    inner: "Factor | None" = None  # if given, the argument, in place of the columns
    memory: Memory | None = field(default=None, compare=False)
    other: "Factor | None" = None  # the second operand, as in `inner + other`
    third: "Factor | None" = None  # the last operand of ifelse
    learnt: tuple[float, ...] = ()  # from the training rows; they then stand for `params`
    levels: tuple[str, ...] = ()  # for "in": the levels of the column that make it true
    labels: tuple[str, ...] = ()  # for "Sum", which has all `levels`: how they are spelled
    baseline: str | None = field(default=None, compare=False)  # for "C": the level asked for
    spelled: str = field(default="", compare=False)  # as the formula has it

    @property
    def operands(self) -> tuple["Factor", ...]:
        return tuple(factor for factor in (self.inner, self.other, self.third) if factor)

    @property
    def definition(self) -> Function:
        """Its function. Levels are no function of numbers, and count as the column itself."""
        return function_named("" if self.function == "C" else self.function)

    @property
    def is_open(self) -> bool:
        """Whether the function has yet to learn its parameters from the data."""
        learns = self.function == "Sum" or self.definition.learn
        return bool(learns) and not (self.learnt or self.levels)

    def names(self) -> list[str]:
        """The names of the numeric columns that this factor gives."""
        arguments: Sequence[str] = (*self.columns, *(self.labels or self.levels))
        if self.inner:
            arguments = [
                bracketed(factor.names()[0], factor.function, self.function, side)
                for side, factor in enumerate(self.operands)
            ]
        return self.definition.names(arguments, self.params)

    @property
    def label(self) -> str:
        """One name for all of its columns, such as "district" or "poly(log(age))"."""
        if self.function in ("C", "Sum"):
            return self.columns[0]
        if len(names := self.names()) == 1:
            return names[0]
        return f"{self.function}({self.inner.label if self.inner else ', '.join(self.columns)})"

    def evaluate(self, values: Mapping[str, Any]) -> Floats:
        """The factor's columns, as (rows, k), from a batch's numbers and levels by name."""
        if self.function == "Sum":
            return sum_coded(values[self.columns[0]], self.levels)
        if self.inner:
            arguments = [factor.evaluate(values)[:, 0] for factor in self.operands]
        elif self.levels:
            arguments = [is_among(values[self.columns[0]], self.levels)]
        else:
            arguments = [values[name] for name in self.columns]
        if self.is_open:
            return np.zeros((len(arguments[0]), len(self.names())))
        if self.memory:
            result = self.memory.evaluate(arguments, self.params, values)
        else:
            result = self.definition.evaluate(arguments, self.learnt or self.params)
        return result[:, None] if result.ndim == 1 else result

    def walk(self) -> Iterator["Factor"]:
        """This factor, then all that are inside it."""
        yield self
        for factor in self.operands:
            yield from factor.walk()


@dataclass(frozen=True)
class Term:
    """A product of factors; with a "C" factor, one such product for each level."""

    factors: tuple[Factor, ...]
    role: TermRole = ""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return tuple(factor.columns[0] for factor in self.factors if factor.function == "C")

    @cached_property
    def numeric(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.factors if factor.function != "C")

    @cached_property
    def numeric_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.numeric for name in factor.columns))

    @cached_property
    def names(self) -> list[str]:
        """The names of the numeric part's columns; [""] for a term of levels alone."""
        return [":".join(parts) for parts in product(*(f.names() for f in self.numeric))]

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @cached_property
    def groups(self) -> list[str]:
        """For a term with levels, the name of the group that each numeric column makes."""
        levels = ":".join(f"C({name})" for name in self.categories)
        return [f"{levels}:{name}" if name else levels for name in self.names]

    @cached_property
    def missing_group(self) -> str:
        """The name of the indicator for rows where the numeric part is missing."""
        return missing_group(self.numeric_columns)

    def evaluate(self, numbers: Mapping[str, Any]) -> Floats:
        """The numeric part's columns, as (rows, k)."""
        values = self.numeric[0].evaluate(numbers)
        for factor in self.numeric[1:]:
            pairs = values[:, :, None] * factor.evaluate(numbers)[:, None, :]
            values = pairs.reshape(len(pairs), pairs.shape[1] * pairs.shape[2])
        return values


class Preparation:
    """What an application does to all rows, fitted and new, around working out their terms.

    A subclass is a dataclass, and is saved under its `tag`.
    """

    tag: ClassVar[str]

    def prepared(self, batch: Batch) -> Batch:
        """The rows that the terms are worked out on."""
        return batch

    def multipliers(self, batch: Batch) -> Floats | None:
        """What each row's terms are multiplied by afterwards, if anything."""
        return None


@dataclass(frozen=True, eq=False)
class Design:
    """Everything needed to turn rows into numbers, apart from the levels that the data holds."""

    target: Column
    columns: tuple[Column, ...]  # the features
    terms: tuple[Term, ...]
    transform: Transform = ""
    intercept: bool = True
    weights: Column | None = None
    clusters: Column | None = None
    drop_missing: bool = False
    explicit: bool = False  # from a formula: no level is pooled, and the first is the baseline
    pools: bool = True  # whether rare levels may be pooled; not if the user named the features
    imputer: Imputer | None = None  # if the fitted rows had no gaps, see `Model.imputing_design`
    preparation: Preparation | None = None
    imputes: bool = True  # if not, every gap gets its term's entry of `fills`, and an indicator
    fills: tuple[float, ...] = ()  # by dense column, for gaps that no imputer fills; zero if empty
    second_clusters: Column | None = None  # counts only beside `clusters`
    absorbed: tuple[tuple[str, ...], ...] = ()  # for each set of absorbed effects, its columns
    offset: Term | None = None  # a part of every prediction, with a coefficient of 1
    timeline: Timeline | None = None  # if one was declared, or lags or errors follow one

    @cached_property
    def dense_terms(self) -> list[tuple[Term, slice]]:
        """The terms without levels, each with its place among the dense columns."""
        placed, start = [], 0
        for term in self.terms:
            if not term.categories:
                placed.append((term, slice(start, start + len(term.names))))
                start += len(term.names)
        return placed

    @cached_property
    def terms_with(self) -> dict[str, dict[Term, slice | None]]:
        """For each column, the terms that use it, with the places of those that are dense."""
        places = dict(self.dense_terms)
        found: dict[str, dict[Term, slice | None]] = {}
        for term in self.terms:
            for name in term.columns:
                found.setdefault(name, {})[term] = places.get(term)
        return found

    @cached_property
    def dense_names(self) -> list[str]:
        return [name for term, _ in self.dense_terms for name in term.names]

    @cached_property
    def measured(self) -> set[str]:
        """The columns that some term uses as numbers, not as levels."""
        used = {name for term in self.terms for name in term.numeric_columns}
        return used - {factor.columns[0] for factor in self.factors if factor.levels}

    @property
    def factors(self) -> Iterator[Factor]:
        """Every factor of the terms, those inside others too."""
        return nested(self.terms)

    @cached_property
    def categories(self) -> list[str]:
        """The columns whose levels some term uses."""
        by_level = (f.columns[0] for f in self.factors if f.function == "C" or f.levels)
        return list(dict.fromkeys(by_level))

    @cached_property
    def clocks(self) -> set[str]:
        """The columns that only order the rows or tell the season, and so have no range."""
        if not self.explicit:
            return set()
        leaves = (factor for factor in self.factors if not factor.inner)
        others = {n for f in leaves for n in f.columns[: -1 if f.definition.timed else None]}
        return time_columns(self.terms) - others

    @cached_property
    def rememberers(self) -> list[Callable[["Design", Batches], "Design"]]:
        """The `remember` of each function whose value in one row depends on earlier rows."""
        factors = self.factors if self.explicit else ()
        return list(dict.fromkeys(filter(None, (f.definition.remember for f in factors))))

    def continued(self, batches: Batches) -> "Design":
        """The design whose memories hold these rows too. If it has any, that takes a pass."""
        return reduce(lambda design, remember: remember(design, batches), self.rememberers, self)

    @cached_property
    def plain(self) -> bool:
        """Whether the terms are just the feature columns, all numbers, in order and as they are."""
        return self.takes_matrix and not any(c.missing_codes or c.zero_is_gap for c in self.columns)

    @cached_property
    def takes_matrix(self) -> bool:
        """Whether a matrix can stand for the features: there is one term for each, a number."""
        numbers = len(self.dense_terms) == len(self.terms) and not (self.absorbed or self.offset)
        return numbers and self.terms == plain_terms(self.columns)

    @cached_property
    def absorbed_columns(self) -> list[str]:
        return list(dict.fromkeys(name for columns in self.absorbed for name in columns))

    @property
    def is_instrumented(self) -> bool:
        return any(term.role for term in self.terms)

    @cached_property
    def own_terms(self) -> tuple[Term, ...]:
        """The terms that get coefficients: all but instruments, which only a fit reads."""
        return tuple(term for term in self.terms if term.role != "instrument")

    def without_instruments(self) -> "Design":
        used = {name for term in (*self.own_terms, self.offset) if term for name in term.columns}
        columns = (c for c in self.columns if c.name in used or c.name in self.absorbed_columns)
        return replace(self, columns=tuple(columns), terms=self.own_terms)

    @property
    def target_term(self) -> Term:
        return Term((Factor(self.transform, (self.target.name,)),))

    @property
    def cluster_columns(self) -> list[Column]:
        """None, one, or two for errors that are clustered in two ways."""
        return [
            column for column in (self.clusters, self.second_clusters) if self.clusters and column
        ]

    @cached_property
    def is_lagged(self) -> bool:
        """Whether the target or a term depends on other rows, through a lag."""
        return any(column.is_lagged for column in (self.target, *self.columns) if self.timeline)

    @property
    def lag_columns(self) -> list[Column]:
        """The columns that lags need beside their own: the time, and a panel's units."""
        return self.timeline.columns if self.timeline and self.is_lagged else []

    @property
    def needed(self) -> list[Column]:
        """Every column that fitting reads."""
        extra = [column for column in (self.weights, *self.cluster_columns) if column]
        extra += self.lag_columns
        return list({c.name: c for c in (self.target, *self.columns, *extra)}.values())

    def filled(self, fills: Floats) -> "Design":
        """This design with other fills. What it has worked out about its terms carries over."""
        design = object.__new__(Design)
        vars(design).update(vars(self), fills=tuple(fills.tolist()))
        return design

    def restore(self, values: Floats) -> Floats:
        """Values on the fitted scale, in the target's own unit."""
        if self.transform in ("log", "log1p"):
            with np.errstate(over="ignore"):
                return np.exp(values) if self.transform == "log" else np.expm1(values)
        return np.maximum(values, 0) ** 2 if self.transform == "sqrt" else values


def missing_group(columns: Iterable[str]) -> str:
    """The name of the indicator for rows that lack any of these columns."""
    return f"missing({', '.join(sorted(set(columns)))})"


def plain_factor(column: Column) -> Factor:
    return Factor("" if column.kind in ("number", "date") else "C", (column.name,))


def plain_terms(columns: Iterable[Column]) -> tuple[Term, ...]:
    """One term a column: a slope for a number or date, levels for anything else."""
    return tuple(Term((plain_factor(column),)) for column in columns)


@lru_cache(maxsize=16)
def array_design(width: int, intercept: bool, weighted: bool, drop_missing: bool) -> Design:
    """The design of an array: columns x1, x2, … and a target y."""
    columns = tuple(Column(f"x{index + 1}", "number") for index in range(width))
    return Design(
        Column("y", "number"),
        columns,
        plain_terms(columns),
        intercept=intercept,
        weights=Column("weights", "number") if weighted else None,
        drop_missing=drop_missing,
    )


def nested(terms: Iterable[Term]) -> Iterator[Factor]:
    """Every factor of the terms, those inside others too."""
    return (found for term in terms for factor in term.factors for found in factor.walk())


def rewritten(design: Design, change: Callable[[Factor], Factor]) -> Design:
    """The design with each factor changed. `change` sees a factor before what is inside it is."""

    def visit(factor: Factor) -> Factor:
        changed = change(factor)
        if not factor.inner:
            return changed
        inner, other, third = (f and visit(f) for f in (factor.inner, factor.other, factor.third))
        return replace(changed, inner=inner, other=other, third=third)

    terms = tuple(Term(tuple(map(visit, term.factors)), term.role) for term in design.terms)
    return replace(design, terms=terms)


def time_columns(terms: Iterable[Term]) -> set[str]:
    """The columns that tell these terms the time."""
    return {factor.columns[-1] for factor in nested(terms) if factor.definition.timed}
