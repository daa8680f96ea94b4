"""The factors of a formula: a column, or a call such as `log(area + 1)` or `C(zip)`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fitline.design.bands import ENDLESS
from fitline.design.design import Factor, plain_factor
from fitline.design.functions import all_functions
from fitline.expressions import Expression, Parser
from fitline.io.batch import Column
from fitline.io.conditions import ELEMENTWISE, LAGS, TRUTHS, Arithmetic
from fitline.io.derived import DerivedColumns
from fitline.messages import _

CATEGORICAL = ("C", "factor", "as.factor", "relevel")
TREATMENT = ("Treatment", "contr.treatment")
SUM = ("Sum", "contr.sum")
BASELINE_KEYWORDS = ("reference", "ref", "base")
WORDS = {"true": 1.0, "false": 0.0, "inf": ENDLESS, "np.inf": ENDLESS}


class FactorReader:
    """Turns parsed expressions into factors.

    `column` looks a name up, and `dates` are the columns that could tell the time.
    """

    def __init__(
        self, parser: Parser, column: Callable[[str], Column], dates: Sequence[str]
    ) -> None:
        self.parser, self.column, self.dates = parser, column, dates
        functions = (name for name, function in all_functions().items() if function.options)
        self.derived = DerivedColumns(parser, column)
        self.binder = replace(self.derived.binder, functions=(*CATEGORICAL, *functions, *LAGS))
        self.clock = ""

    def factor(self, node: Expression) -> Factor:
        if node.kind == "number":  # outside arithmetic it is a name, such as 2024
            return plain_factor(self.column(node.value))
        if column := self.binder.named(node):
            return plain_factor(column)
        if node.value in CATEGORICAL and node.parts:
            return self._categorical(node)
        factor = self._numeric(self.binder.number(node), node)
        if not factor.columns:
            self.parser.fail(_("A column name is expected there."), node.start)
        return factor

    def _categorical(self, node: Expression) -> Factor:
        first, *options = node.parts
        if first.kind == "operation" and first.value in TRUTHS and not options:
            return self.factor(replace(node, value="I"))
        inside = None if first.kind == "operation" else self.factor(first)
        if not inside or inside.function not in ("", "C"):
            self.parser.fail(_("C() takes a column, not a function of one."), first.start)
        if [(option.value in SUM, option.parts) for option in options] == [(True, ())]:
            return Factor("Sum", inside.columns)
        baseline = inside.baseline
        for option in options:
            baseline = self._baseline(option)
        return Factor("C", inside.columns, baseline=baseline)

    def _baseline(self, node: Expression) -> str | None:
        """The level in Treatment("north"), ref="north" and their like."""
        if node.kind in ("call", "name") and node.value in TREATMENT and len(node.parts) < 2:
            return self._baseline(node.parts[0]) if node.parts else None
        if node.kind == "keyword" and node.value in BASELINE_KEYWORDS:
            return self._baseline(node.parts[0])
        if node.parts:
            advice = _("Name the baseline level as in C(zone, Treatment('north')).")
            self.parser.fail(advice, node.start)
        return node.value

    def _numeric(self, tree: Arithmetic, node: Expression, *, operand: bool = False) -> Factor:
        """Turn arithmetic into a factor. Messages point at `node`, the nearest call around it."""
        if tree.operation == "constant":
            return Factor("constant", (), (tree.constant,))
        if tree.operation == "column":
            return Factor("", tree.columns)
        if tree.operation == "in":
            return Factor("in", tree.columns, levels=tree.names[1:])
        node, function = tree.call or node, tree.operation
        inside = operand or not tree.call
        inner, *rest = (self._numeric(part, node, operand=inside) for part in tree.operands)
        if function in CATEGORICAL or any(len(part.names()) > 1 for part in (inner, *rest)):
            advice = _("A category, poly() or a spline gives several columns, and one is needed.")
            self.parser.fail(advice, node.start)
        if not tree.call:
            columns = tuple(dict.fromkeys(name for part in (inner, *rest) for name in part.columns))
            other, third, *_none = *rest, None, None
            return Factor(function, columns, inner=inner, other=other, third=third)
        if not inner.columns and function not in ELEMENTWISE:
            self.parser.fail(_("A column name is expected there."), node.start)
        factor = Factor(function, inner.columns, inner=inner if inner.function else None)
        factor = self._with_options(factor, node)
        if operand and factor.definition.alone:
            advice = _("{name}() cannot stand inside arithmetic. Multiply terms with ':'.")
            self.parser.fail(advice.format(name=function), node.start)
        return factor

    def _with_options(self, factor: Factor, node: Expression) -> Factor:
        function, given = factor.definition, list(node.parts[1:])
        named: dict[str, Any] = {}
        if function.remember:
            factor = replace(
                factor, columns=(*factor.columns, self._clock(factor.function, given, node))
            )
        if factor.function == "season":
            named["dated"] = self.derived.column(factor.columns[0]).kind == "date"
        try:
            if factor.inner and function.timed:
                raise ValueError
            keywords = (part for part in given if part.kind == "keyword")
            named |= {part.value.replace(".", "_"): _value(part.parts[0]) for part in keywords}
            placed = [_value(part) for part in given if part.kind != "keyword"]
            assert function.options
            return replace(factor, params=tuple(map(float, function.options(*placed, **named))))
        except (TypeError, ValueError):
            alone = _("{name}() takes one column and nothing else.").format(name=factor.function)
            self.parser.fail(function.usage() if function.usage else alone, node.start)

    def _clock(self, name: str, given: list[Expression], node: Expression) -> str:
        """The column that a function of the past follows: one from `given`, or the only date."""
        if given and (column := self.binder.named(given[0])):
            if column.kind not in ("number", "date"):
                advice = _("{name}() must follow a column of dates or of period numbers.")
                self.parser.fail(advice.format(name=name), node.start)
            if self.clock not in ("", column.name):
                advice = _("Every {name}() must follow the same column.")
                self.parser.fail(advice.format(name=name), node.start)
            self.clock = column.name
            del given[0]
        elif not self.clock:
            if len(self.dates) != 1:
                advice = _(
                    "{name}() follows the date column, and the data has {count} of those. "
                    "Name the column of dates or period numbers, as in {name}(x, week)."
                )
                self.parser.fail(advice.format(name=name, count=len(self.dates)), node.start)
            self.clock = self.dates[0]
        return self.clock


def _value(node: Expression) -> Any:
    """A function's option: a number, true or false, or a list of numbers."""
    if node.kind == "list":
        return tuple(float(_value(part)) for part in node.parts)
    if node.value == "negative" and node.parts:
        return -_value(node.parts[0])
    if node.kind == "name" and node.value.lower() in WORDS:
        return WORDS[node.value.lower()]
    if node.kind != "number":
        raise ValueError
    return float(node.value)
