"""The factors of a formula: a column, or a call such as `log(area + 1)` or `C(zip)`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fitline.design.design import Factor, plain_factor
from fitline.design.functions import all_functions
from fitline.expressions import Expression, Parser
from fitline.io.batch import Column, Lag
from fitline.io.conditions import ELEMENTWISE, TRUTHS, Arithmetic, Binder
from fitline.messages import _

CATEGORICAL = ("C", "factor", "as.factor", "relevel")
TREATMENT = ("Treatment", "contr.treatment")
BASELINE_KEYWORDS = ("reference", "ref", "base")
LAG_OPTIONS = ("k", "time", "by")
MAX_LAG = 10_000  # periods; more is surely a slip
WORDS = {"true": 1.0, "false": 0.0}


class FactorReader:
    """Turns parsed expressions into factors.

    `column` looks a name up, and `dates` are the columns that could tell the time.
    """

    def __init__(
        self, parser: Parser, column: Callable[[str], Column], dates: Sequence[str]
    ) -> None:
        self.parser, self.column, self.dates = parser, column, dates
        functions = (name for name, function in all_functions().items() if function.options)
        self.binder = Binder(parser, column, (*CATEGORICAL, *functions, "lag"), self._lagged)
        self.lags: dict[str, Column] = {}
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
        baseline = inside.baseline
        for option in options:
            baseline = self._baseline(option)
        return Factor("C", inside.columns, baseline=baseline)

    def _lagged(self, node: Expression) -> Column:
        """The column that lag(x, k, time, by) is. Later calls keep the first one's time and by."""
        advice = _(
            "lag() takes a column of numbers and a whole number of periods, as in lag(sales, 2); "
            "for a panel, as in lag(sales, 1, time=year, by=firm), alike in every call."
        )
        placed = [part for part in node.parts if part.kind != "keyword"]
        given = dict(zip(("x", *LAG_OPTIONS), placed, strict=False))
        given |= {part.value: part.parts[0] for part in node.parts if part.kind == "keyword"}
        known = len(given) == len(node.parts) and given.keys() <= {"x", *LAG_OPTIONS}
        periods = given.pop("k", Expression("number", "1")).value
        found = {name: self.binder.named(part) for name, part in given.items()}
        if not known or not all(found.values()) or not (source := found.get("x")):
            self.parser.fail(advice, node.start)
        first = next((column.lag for column in self.lags.values()), None)
        only_date = self.column(self.dates[0]) if len(self.dates) == 1 else None
        time = found.get("time", first.time if first else only_date)
        by = found.get("by", first.by if first else None)
        if (
            not (periods.isdecimal() and 0 < float(periods) <= MAX_LAG)
            or source.kind != "number"
            or (time and time.kind not in ("number", "date"))
            or (first and (time, by) != (first.time, first.by))
            or any(column and column.lag for column in found.values())
        ):
            self.parser.fail(advice, node.start)
        name = f"lag({source.name})" if int(periods) == 1 else f"lag({source.name}, {int(periods)})"
        self.lags[name] = replace(
            source, name=name, piece=None, lag=Lag(source, int(periods), time, by)
        )
        return self.lags[name]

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
            return Factor(function, columns, inner=inner, other=rest[0] if rest else None)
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
            named["dated"] = factor.columns[0] in self.dates
        try:
            if factor.inner and function.timed:
                raise ValueError
            named |= {part.value: _value(part.parts[0]) for part in given if part.kind == "keyword"}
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
    if node.kind == "name" and node.value.lower() in WORDS:
        return WORDS[node.value.lower()]
    if node.kind != "number":
        raise ValueError
    return float(node.value)
