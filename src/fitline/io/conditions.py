"""Expressions over a batch's columns: the arithmetic, and row filters.

A truth is 1 or 0, and NaN where a missing value leaves it unknown.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import numpy as np

from fitline.arrays import Floats, Mask
from fitline.errors import FitlineError, listing
from fitline.expressions import COMPARISONS, Expression, Parser, parse_expression
from fitline.io.batch import Batch, Column, Levels, date_years
from fitline.messages import _


def _compared(test: Callable[[Floats, Floats], Mask], left: Floats, right: Floats) -> Floats:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))


def _both(left: Floats, right: Floats) -> Floats:
    """The logical "and", which is false if either side is, though the other be unknown."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


OPERATIONS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    **{
        sign: partial(_compared, test)
        for sign, test in zip(
            COMPARISONS,
            (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
            strict=True,
        )
    },
    "and": _both,
    "or": lambda left, right: 1 - _both(1 - left, 1 - right),
    "not": lambda truth: 1 - truth,
    "negative": np.negative,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "ifelse": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
}
CHOICES = ("pmin", "pmax", "ifelse")  # the operations that are written as calls
LOGICAL = ("and", "or", "not")
TRUTHS = (*COMPARISONS, *LOGICAL, "in")  # the operations that give true or false
LAGS = ("lag", "lead", "diff")  # the functions that look at other rows
ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name)
    for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "square", "sin", "cos")
} | dict.fromkeys(("asinh", "arcsinh"), np.arcsinh)


def is_among(levels: Levels, texts: tuple[str, ...]) -> Floats:
    """Whether each row's level has one of these keys."""
    wanted = set(texts)
    return np.array([*(key in wanted for key in levels.keys), np.nan])[levels.codes]


def date_value(node: Expression, parser: Parser) -> float:
    """A quoted ISO date, in years as a batch holds it."""
    try:
        return date_years(date.fromisoformat(node.value))
    except ValueError:
        parser.fail(_("Write a date in quotes, year first, as in '2024-03-31'."), node.start)


@dataclass(frozen=True)
class Arithmetic:
    """An expression whose names are a table's columns, and whose types are checked.

    `operation` is a key of OPERATIONS or a function's name, "column", "constant", or "in": the
    column `names[0]` holds one of the levels `names[1:]`.
    """

    operation: str
    operands: tuple["Arithmetic", ...] = ()
    names: tuple[str, ...] = ()
    constant: float = 0.0
    call: Expression | None = field(default=None, compare=False)  # of a function, with its options

    @property
    def columns(self) -> tuple[str, ...]:
        inside = (name for operand in self.operands for name in operand.columns)
        return tuple(dict.fromkeys([*self.names[:1], *inside]))

    def evaluate(self, batch: Batch) -> Floats:
        if self.operation == "constant":
            return np.full(batch.size, self.constant)
        if self.operation == "column":
            return batch.numbers[self.names[0]]
        if self.operation == "in":
            return is_among(batch.levels[self.names[0]], self.names[1:])
        with np.errstate(all="ignore"):
            work = (OPERATIONS | ELEMENTWISE)[self.operation]
            return work(*(operand.evaluate(batch) for operand in self.operands))


def parse_condition(text: str, column: Callable[[str], Column]) -> Arithmetic:
    """A row filter such as `area > 100 and kind != 'land'`; `column` looks a name up.

    It keeps the rows where `evaluate(batch) == 1`.
    """
    expression, parser = parse_expression(text, _("the row filter"))
    return Binder(parser, column, tuple(ELEMENTWISE)).truth(expression)


@dataclass(frozen=True)
class Binder:
    """Turns a parsed expression into `Arithmetic`, or refuses it by pointing at its text."""

    parser: Parser
    column: Callable[[str], Column]
    functions: tuple[str, ...]
    lagged: Callable[[Expression], Column] | None = None  # the column that one of LAGS gives

    def truth(self, node: Expression) -> Arithmetic:
        if node.kind != "operation" or node.value not in TRUTHS:
            self.parser.fail(_("A comparison is expected there, as in area > 100."), node.start)
        return self.number(node)

    def number(self, node: Expression) -> Arithmetic:
        if node.kind == "number":
            return Arithmetic("constant", constant=float(node.value))
        if found := self.named(node):
            if found.kind not in ("number", "date"):
                text = _("A column of numbers is needed there, and {column!r} holds text.")
                self.parser.fail(text.format(column=found.name), node.start)
            return Arithmetic("column", names=(found.name,))
        if node.kind == "call":
            return self._call(node)
        if node.kind != "operation":
            self.parser.fail(_("A column name is expected there."), node.start)
        if node.value in (*COMPARISONS, "in"):
            return self._comparison(node)
        operand = self.truth if node.value in LOGICAL else self.number
        return Arithmetic(node.value, tuple(map(operand, node.parts)))

    def named(self, node: Expression) -> Column | None:
        """The column that `node` is, if it is one. `Q("name")` is patsy's way to quote."""
        if node.kind == "call" and node.value in LAGS and self.lagged:
            return self.lagged(node)
        if node.kind == "call" and node.value == "Q" and len(node.parts) == 1:
            node = node.parts[0]
        return self.column(node.value) if node.kind in ("name", "quoted") else None

    def _call(self, node: Expression) -> Arithmetic:
        name, parts = node.value, node.parts
        if name == "power" and len(parts) == 2:
            return Arithmetic("^", tuple(map(self.number, parts)))
        if name in CHOICES:
            if len(parts) != (3 if name == "ifelse" else 2):
                text = _("Write them as in pmin(a, b), pmax(a, 0) and ifelse(a > 0, a, b).")
                self.parser.fail(text, node.start)
            return Arithmetic(name, tuple(map(self.number, parts)))
        if name not in self.functions:
            text = _(
                "There is no function {name!r}; there are {known}. "
                "Put a column name that holds brackets in quotes."
            )
            known = listing((*self.functions, *CHOICES), 50)
            self.parser.fail(text.format(name=name, known=known), node.start)
        if not parts or (name in ELEMENTWISE and len(parts) > 1):
            text = _("{name}() takes one column and nothing else.")
            self.parser.fail(text.format(name=name), node.start)
        first = parts[0]
        if first.kind == "number":
            with suppress(FitlineError):  # it may be the name of a column, such as 2024
                first = Expression("name", self.column(first.value).name, start=first.start)
        return Arithmetic(name, (self.number(first),), call=node)

    def _comparison(self, node: Expression) -> Arithmetic:
        sign, (left, *others) = node.value, node.parts
        if sign != "in" and left.kind == "quoted" and others[0].kind == "name":  # 'land' == kind
            left, others = others[0], [left]
            sign = sign.translate(str.maketrans("<>", "><"))
        found = self.named(left)
        if found and found.kind not in ("number", "date"):
            if sign not in ("==", "!=", "in") or any(part.parts for part in others):
                text = _("{column!r} holds text. Compare it by ==, != or in, with quoted values.")
                self.parser.fail(text.format(column=found.name), node.start)
            test = Arithmetic("in", names=(found.name, *(found.key(p.value) for p in others)))
            return Arithmetic("not", (test,)) if sign == "!=" else test
        own = self.number(left)
        tests = [
            Arithmetic("==" if sign == "in" else sign, (own, self._value(part, found)))
            for part in others
        ]
        return self._any(tests, node)

    def _value(self, node: Expression, compared: Column | None) -> Arithmetic:
        """What a number or a date is compared with."""
        if compared and compared.kind == "date" and node.kind in ("quoted", "operation"):
            return Arithmetic("constant", constant=date_value(node, self.parser))
        if node.kind == "quoted" and node.value.replace(".", "", 1).isdecimal():
            return Arithmetic("constant", constant=float(node.value))
        return self.number(node)

    def _any(self, tests: list[Arithmetic], node: Expression) -> Arithmetic:
        """The tests joined by "or", in halves, so that a long list makes no deep tree."""
        if not tests:
            self.parser.fail(_("List at least one value there."), node.start)
        if len(tests) == 1:
            return tests[0]
        halves = tests[: len(tests) // 2], tests[len(tests) // 2 :]
        return Arithmetic("or", tuple(self._any(half, node) for half in halves))
