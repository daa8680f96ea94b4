"""Formulas in the notation of R and patsy. A formula is parsed into data and never run as code.

    formula = factor "~" sum ["|" effects {"+" effects}] ["|" sum "~" sum]
    effects = factor {("^" | ":") factor}
    sum     = product {("+" | "-") product}
    product = joint {("*" | "/") joint}
    joint   = power {":" power}
    power   = atom [("^" | "**") number]
    atom    = "." | "0" | "1" | "(" sum ")" | factor

A factor is a column or a call, whose arguments follow `fitline.expressions`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, cast, get_args

from fitline.design.calls import FactorReader
from fitline.design.design import Factor, Term, Transform, nested, plain_terms
from fitline.expressions import Parser
from fitline.io.batch import Column
from fitline.io.conditions import ELEMENTWISE, OPERATIONS, TRUTHS
from fitline.io.timeline import Timeline
from fitline.messages import _

MAX_TERMS = 5_000  # a few products of sums could otherwise make millions
ARITHMETIC = {"", "I", "constant", "in", *OPERATIONS, *ELEMENTWISE}
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Formula(NamedTuple):
    target: Column
    transform: Transform
    terms: tuple[Term, ...]
    intercept: bool
    lags: tuple[Column, ...] = ()  # columns of the terms that the table does not hold
    absorbed: tuple[tuple[str, ...], ...] = ()  # for each set of effects, its columns
    offset: Term | None = None
    timeline: Timeline = Timeline()  # the `time` and the `by` of any call of lag, lead or diff


def parse_formula(
    text: str,
    column: Callable[[str], Column],
    others: Callable[[Column], Sequence[Column]],
    dates: Sequence[str] = (),
    intercept: bool = True,
) -> Formula:
    """Parse `text`; `column` looks a name up, `others` says what "." means for a target, and
    `dates` are the columns that could tell the time."""
    parser = Parser(text, _("the formula"))
    return _TermReader(parser, FactorReader(parser, column, dates), others).formula(intercept)


class _TermReader:
    """Reads a formula's terms. Its methods follow the grammar at the top of this file."""

    def __init__(
        self, parser: Parser, factors: FactorReader, others: Callable[[Column], Sequence[Column]]
    ) -> None:
        self.parser, self.factors, self.others = parser, factors, others
        self.intercept = True
        self.booleans: set[Factor] = set()  # the true/false columns that were named
        self.absorbed: tuple[tuple[str, ...], ...] = ()
        self.after_bar: set[str] = set()  # the columns there, which "." leaves out

    def formula(self, intercept: bool) -> Formula:
        parser = self.parser
        if all(token.text != "~" for token in parser.tokens):
            parser.fail(_("It needs a target, then '~', then terms, as in price ~ area + rooms."))
        self.target, transform = self.left_side()
        parser.expect("~")
        start, terms = parser.index, self.sum()
        if parser.token.text == "|":
            if not self.has_reached_instruments():
                self.absorbed = self.sets_of_effects()
            instrumented, instruments = self.instruments()
            named = [*self.absorbed, *(term.columns for term in instrumented + instruments)]
            self.after_bar = {name for columns in named for name in columns}
            parser.index = start
            # Read again, now that "." knows what to leave out. An instrumented term may stand
            # before the bar too, and so may an instrument, which is then just a term.
            exogenous = _distinct([*instrumented, *self.sum()])[len(instrumented) :]
            terms = _distinct([*exogenous, *instrumented, *instruments])
        else:
            parser.expect("")
        used = [*self.absorbed, *(term.columns for term in terms)]
        if any(self.target.name in columns for columns in used):
            parser.fail(_("The target cannot also be a term. Remove it from the right of '~'."))
        terms, offset = self.without_offset(terms)
        intercept = (intercept and self.intercept) or bool(self.absorbed)  # the effects hold one
        terms = _completed(
            sorted(terms, key=lambda term: (bool(term.role), len(term.factors))),
            intercept,
            self.booleans,
        )
        derived = self.factors.derived
        lags = tuple(derived.lags.values())
        timeline = Timeline(derived.timing.get("time"), derived.timing.get("by"))
        return Formula(
            self.target, transform, tuple(terms), intercept, lags, self.absorbed, offset, timeline
        )

    def without_offset(self, terms: list[Term]) -> tuple[list[Term], Term | None]:
        """The terms that get a coefficient, and the offset if there is one."""
        found = [term for term in terms if any(f.function == "offset" for f in nested([term]))]
        if not found:
            return terms, None
        first, *inside = nested(found)
        if (
            first.function != "offset"
            or len(found[0].factors) > 1
            or any(f.function not in ARITHMETIC for f in inside)
        ):
            self.parser.fail(_("One offset() may stand alone, as in y ~ x + offset(log(a) + b)."))
        return [term for term in terms if term not in found], found[0]

    def left_side(self) -> tuple[Column, Transform]:
        """The target and its transform. Any other arithmetic makes a column, named as written."""
        parser, left = self.parser, self.factor()
        node = Parser(text := left.spelled.strip(), parser.what).atom()
        if any(factor.function not in ARITHMETIC for factor in left.walk()):
            advice = _("The target must be a column of numbers, or arithmetic such as log(a / b).")
            parser.fail(advice, 0)
        transform = cast(Transform, left.function if left.function in get_args(Transform) else "")
        if left.function in ("", "I", transform) and not left.inner:
            return self.factors.derived.column(left.columns[0]), transform
        if left.function in ("I", transform):
            node = node.parts[0]
        return self.factors.derived.computed(node, node.text or text), transform

    def sets_of_effects(self) -> tuple[tuple[str, ...], ...]:
        """For each set of absorbed effects, its columns."""
        self.parser.expect("|")
        sets = [] if self.parser.take("0") else [self.effects()]
        while sets and self.parser.take("+"):
            sets.append(self.effects())
        if self.parser.token.kind != "end" and not self.has_reached_instruments():
            self.parser.fail(_effects_advice())
        return tuple({frozenset(columns): columns for columns in sets}.values())

    def has_reached_instruments(self) -> bool:
        """Whether the next token is the last "|" before a "~"."""
        marks = [token.text for token in self.parser.tokens[self.parser.index :]]
        return marks[0] == "|" and "~" in marks and "|" not in marks[1 : marks.index("~")]

    def instruments(self) -> tuple[list[Term], list[Term]]:
        """The instrumented terms, and their instruments; none if the formula has ended."""
        if not self.parser.take("|"):
            return [], []
        left = self.sum()
        self.parser.expect("~")
        right = self.sum()
        is_repeated = len(_distinct(left + right)) < len(left + right)
        if not left or is_repeated or self.parser.token.kind != "end":
            advice = _(
                "Instruments come last, as in y ~ a | person | d ~ z1 + z2, and no term can be "
                "its own."
            )
            self.parser.fail(advice)
        instrumented = [replace(term, role="instrumented") for term in left]
        return instrumented, [replace(term, role="instrument") for term in right]

    def effects(self) -> tuple[str, ...]:
        names: list[str] = []
        while not names or self.parser.take("^", ":"):
            start, factor = self.parser.token.start, self.factor()
            if factor.function not in ("", "C") or factor.columns[0] in self.factors.derived.lags:
                self.parser.fail(_effects_advice(), start)
            names += factor.columns
        return tuple(dict.fromkeys(names))

    def sum(self) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        sign = self.parser.take("-", "+") or "+"
        while sign:
            sign = self.parser.take("-") if sign == "+" and self.parser.token.text == "-" else sign
            if constant := self.parser.take("0", "1"):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                for term in self.product():
                    terms.setdefault(frozenset(term.factors), term)
            else:
                for term in self.product():
                    terms.pop(frozenset(term.factors), None)
            self.limit(len(terms))
            sign = self.parser.take("+", "-")
        return list(terms.values())

    def product(self) -> list[Term]:
        terms = self.joint()
        while sign := self.parser.take("*", "/"):
            right = self.joint()
            if sign == "*":
                terms = _distinct([*terms, *right, *self.crossed(terms, right)])
            else:  # the right side within each combination of the left
                within = Term(tuple(factor for term in terms for factor in term.factors))
                terms = _distinct([*terms, *self.crossed([within], right)])
            self.limit(len(terms))
        return terms

    def joint(self) -> list[Term]:
        terms = self.power()
        while self.parser.take(":", "%in%"):
            terms = self.crossed(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if not self.parser.take("^"):
            return terms
        order = self.parser.token.text
        if len(base) < 2 or not (order.isdecimal() and 0 < len(order.lstrip("0")) < 4):
            self.parser.fail(
                _(
                    "Write a power as I(x^2) or poly(x, 2). Outside those, (a + b + c)^2 gives "
                    "the terms and their products by twos."
                )
            )
        self.parser.take(order)
        for _order in range(min(int(order), len(base)) - 1):
            terms = _distinct([*terms, *self.crossed(terms, base, repeats=2)])
            self.limit(len(terms))
        return terms

    def crossed(self, left: list[Term], right: list[Term], repeats: int = 1) -> list[Term]:
        """The products; `repeats` says how many times each is expected to come about."""
        self.limit(len(left) * len(right) // repeats)
        terms = [Term(tuple(dict.fromkeys(a.factors + b.factors))) for a in left for b in right]
        for term in (terms := _distinct(terms)):
            self.limit(len(term.names))
        return terms

    def atom(self) -> list[Term]:
        if self.parser.take("."):
            return list(
                plain_terms(c for c in self.others(self.target) if c.name not in self.after_bar)
            )
        if not self.parser.take("("):
            return [Term((self.factor(),))]
        self.parser.enter()
        terms = self.sum()
        self.parser.leave(")")
        return terms

    def factor(self) -> Factor:
        if self.parser.token.text in ("(", "["):
            self.parser.fail(_("A column name is expected there."))
        node = self.parser.atom()
        if self.parser.token.kind in ("word", "number"):  # a name with a space in it
            self.parser.expect("+")
        factor = self.factors.factor(node)
        if (column := self.factors.binder.named(node)) and column.is_boolean:
            self.booleans.add(factor)
        return replace(factor, spelled=self.parser.text[node.start : self.parser.token.start])

    def limit(self, count: int) -> None:
        if count > MAX_TERMS:
            self.parser.fail(
                _("It makes more than {most:,} terms. Use fewer products.").format(most=MAX_TERMS)
            )


def _effects_advice() -> str:
    return _(
        "After one '|' come the columns whose effects are absorbed, as in | person + year, or "
        "| state^year for their combinations. Slopes by level go before it, as in C(state):year."
    )


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Factor], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term.factors), term)
    return list(found.values())


def _completed(terms: list[Term], intercept: bool, booleans: set[Factor]) -> list[Term]:
    """The terms with the parts that comparisons and `cr` leave to the rest of the model.

    Like a category, each leaves out a baseline only if the term without it is there too. So does
    a true/false column beside a slope. Elsewhere, as in treated:post, it is one dummy.
    """
    present = {frozenset(term.factors) for term in terms}
    present |= {frozenset(term.numeric) for term in terms if len(term.categories) == 1}
    present |= {frozenset()} if intercept else set()
    completed: list[Term] = []
    for term in terms:
        variants, has_slope = [], not booleans.issuperset(term.numeric)
        for factor in term.factors:
            rest, whole = frozenset(term.factors) - {factor}, _with_baseline(factor)
            if has_slope and factor in booleans:
                whole = [_opposite(factor), factor]
            variants.append(whole if whole and rest not in present else [factor])
            present |= {rest} if whole else set()
        completed += (Term(factors, term.role) for factors in product(*variants))
    return completed


def _with_baseline(factor: Factor) -> list[Factor]:
    """Factors that span this one and the constant; none if it leaves out no baseline."""
    if factor.function in ("cr", "cut"):
        return [replace(factor, function=f"{factor.function}_whole")]
    if factor.function == "Sum":
        return [replace(factor, function="C")]
    test = factor.inner
    if factor.function == "I" and test and test.function in TRUTHS:
        return [_opposite(test), factor]
    return []


def _opposite(test: Factor) -> Factor:
    """The dummy for the rows where a comparison, or a true/false column, is false."""
    opposite = test.inner if test.function == "not" else Factor("not", test.columns, inner=test)
    if test.function in OPPOSITES:
        opposite = replace(test, function=OPPOSITES[test.function])
    return Factor("I", test.columns, inner=opposite)
