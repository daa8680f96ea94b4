"""A small formula grammar. A formula is parsed into data and never run as code.

formula = target "~" sum
sum     = ["-"] product {("+" | "-") product}
product = joint {"*" joint}
joint   = atom {":" atom}
atom    = "." | "0" | "1" | "(" sum ")" | factor
factor  = name | function "(" factor ["," name] {"," number} ")"
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

from fitline.design.design import Factor, Term, Transform, plain_factor, plain_terms
from fitline.design.response import MAX_WAVES
from fitline.errors import FitlineError, listing
from fitline.io.batch import Column
from fitline.messages import _

MAX_CHARACTERS = 100_000
MAX_NESTING = 20
MAX_TERMS = 5_000
MAX_DEGREE = 20
CALLS = ("C", "log", "sqrt", "poly", "saturate", "carryover", "season")

_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|“[^”]*”|[\w.]+|\S""")
_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_FULL_WIDTH = dict(zip("～＋－＊：（），", "~+-*:(),", strict=True))


class Formula(NamedTuple):
    target: Column
    transform: Transform
    terms: tuple[Term, ...]
    intercept: bool


def parse_formula(
    text: str,
    column: Callable[[str], Column],
    others: Callable[[Column], Sequence[Column]],
    dates: Sequence[str] = (),
) -> Formula:
    """Parse `text`; `column` looks a name up, `others` says what "." means for a target, and
    `dates` are the columns that carry-over could follow."""
    if len(text) > MAX_CHARACTERS:
        raise FitlineError(
            _("The formula is longer than {most:,} characters. Write '.' for all columns.").format(
                most=MAX_CHARACTERS
            )
        )
    return _Parser(text, column, others, dates).formula()


class _Parser:
    def __init__(
        self,
        text: str,
        column: Callable[[str], Column],
        others: Callable[[Column], Sequence[Column]],
        dates: Sequence[str],
    ) -> None:
        self.dates, self.clock = dates, ""
        self.text, self.column, self.others = text, column, others
        self.tokens = [(_FULL_WIDTH.get(m[0], m[0]), m.start()) for m in _TOKEN.finditer(text)]
        self.tokens.append(("", len(text)))
        self.index = self.depth = 0
        self.intercept = True

    def formula(self) -> Formula:
        if all(token != "~" for token, _start in self.tokens):
            self.fail(_("It needs a target, then '~', then terms, as in price ~ area + rooms."))
        left = self.factor()
        self.target = self.column(left.columns[0])
        transforms: dict[str, Transform] = {"": "", "log": "log", "sqrt": "sqrt"}
        if left.function not in transforms or left.inner:
            self.fail(_("The target must be a column of numbers, or its log() or sqrt()."))
        self.expect("~")
        terms = self.sum()
        self.expect("")
        if any(self.target.name in term.columns for term in terms):
            self.fail(_("The target cannot also be a term. Remove it from the right of '~'."))
        ordered = tuple(sorted(terms, key=lambda term: len(term.factors)))
        return Formula(self.target, transforms[left.function], ordered, self.intercept)

    def sum(self) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        sign = self.take("-", "+") or "+"
        while sign:
            if constant := self.take("0", "1"):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                for term in self.product():
                    terms.setdefault(frozenset(term.factors), term)
            else:
                for term in self.product():
                    terms.pop(frozenset(term.factors), None)
            self.limit(len(terms))
            sign = self.take("+", "-")
        return list(terms.values())

    def product(self) -> list[Term]:
        terms = self.joint()
        while self.take("*"):
            right = self.joint()
            terms = [*terms, *right, *self.crossed(terms, right)]
        return terms

    def joint(self) -> list[Term]:
        terms = self.atom()
        while self.take(":"):
            terms = self.crossed(terms, self.atom())
        return terms

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        self.limit(len(left) * len(right))
        terms = [Term(tuple(dict.fromkeys(a.factors + b.factors))) for a in left for b in right]
        for term in terms:
            self.limit(len(term.names))
        return terms

    def atom(self) -> list[Term]:
        if self.take("."):
            return list(plain_terms(self.others(self.target)))
        if not self.take("("):
            return [Term((self.factor(),))]
        self.enter()
        terms = self.sum()
        self.leave()
        return terms

    def factor(self) -> Factor:
        token = self.tokens[self.index][0]
        quoted = len(token) > 1 and token[0] in "`\"'“"
        if not quoted and not re.fullmatch(r"[\w.]+", token):
            self.fail(_("A column name is expected there."))
        self.index += 1
        if quoted or not self.take("("):
            if not quoted and re.match(r"[\w.]", self.tokens[self.index][0]):
                self.expect("+")
            return plain_factor(self.column(token[1:-1] if quoted else token))
        if token not in CALLS:
            self.index -= 2
            self.fail(
                _(
                    "There is no function {name!r}; there are {known}. "
                    "Put a column name that holds brackets in quotes."
                ).format(name=token, known=listing(CALLS, 20))
            )
        self.enter()
        argument, params = self.factor(), []
        clock = self.followed() if token == "carryover" else ""
        while self.take(","):
            params.append(self.number())
        factor = self.call(token, argument, self.checked(token, argument, tuple(params)))
        if clock:
            factor = replace(factor, columns=(*factor.columns, clock))
        self.leave()
        return factor

    def followed(self) -> str:
        """The column that a carry-over follows: the one it names, or else the only date."""
        ahead = [token for token, _start in self.tokens[self.index : self.index + 2]]
        if ahead[0] == "," and ahead[1] != "-" and not _NUMBER.fullmatch(ahead[1]):
            self.index += 1
            named = self.factor()
            if named.function:
                self.fail(_("carryover() must follow a column of dates or of period numbers."))
            if self.clock not in ("", named.columns[0]):
                self.fail(_("Every carryover() must follow the same column."))
            self.clock = named.columns[0]
        elif not self.clock:
            if len(self.dates) != 1:
                self.fail(
                    _(
                        "carryover() follows the date column, and the data has {count} of those. "
                        "Name the column of dates or period numbers, as in carryover(tv, week)."
                    ).format(count=len(self.dates))
                )
            self.clock = self.dates[0]
        return self.clock

    def checked(
        self, function: str, argument: Factor, params: tuple[float, ...]
    ) -> tuple[float, ...]:
        """A call's parameters, with defaults. Those of carryover and saturate may stay open."""
        if function == "poly":
            sound = len(params) == 1 and params[0] in range(1, MAX_DEGREE + 1)
            advice = _("poly() needs a whole degree from 1 to {most}, as in poly(age, 2).").format(
                most=MAX_DEGREE
            )
        elif function == "saturate":
            sound = len(params) <= 1 and all(0 < half < math.inf for half in params)
            advice = _("saturate() takes at most one number, above 0, as in saturate(tv, 200).")
        elif function == "carryover":
            sound = len(params) <= 1 and all(decay < 1 for decay in params)
            sound = sound and not argument.function
            advice = _(
                "carryover() takes a column of numbers and at most one number, below 1, as in "
                "carryover(tv, 0.5). Put other functions around it: saturate(carryover(tv))."
            )
        elif function == "season":
            dated = self.column(argument.columns[0]).kind == "date"
            sound = len(params) in ((0, 1) if dated else (2,)) and not argument.function
            params = (*(params or (2.0,)), 1.0)[:2]
            sound = sound and params[0] in range(1, MAX_WAVES + 1) and 0 < params[1] < math.inf
            advice = _(
                "season() takes a date and up to {most} waves a year, as in season(date, 2); or "
                "period numbers, the waves and the length of a cycle, as in season(month, 2, 12)."
            ).format(most=MAX_WAVES)
        else:
            sound = not params
            advice = _("{name}() takes one column and nothing else.").format(name=function)
        if not sound:
            self.fail(advice)
        return params

    def call(self, function: str, argument: Factor, params: tuple[float, ...]) -> Factor:
        if function == "C":
            if argument.function not in ("", "C"):
                self.fail(_("C() takes a column, not a function of one."))
            return Factor("C", argument.columns)
        if argument.function == "C" or len(argument.names()) > 1:
            self.fail(
                _("{name}() needs one column of numbers, and {column!r} there is not one.").format(
                    name=function, column=argument.columns[0]
                )
            )
        return Factor(function, argument.columns, params, argument if argument.function else None)

    def number(self) -> float:
        if not _NUMBER.fullmatch(self.tokens[self.index][0]):
            self.fail(_("A number without a sign is expected there."))
        self.index += 1
        return float(self.tokens[self.index - 1][0])

    def take(self, *wanted: str) -> str:
        token = self.tokens[self.index][0]
        if token not in wanted:
            return ""
        self.index += 1
        return token

    def expect(self, wanted: str) -> None:
        if self.tokens[self.index][0] != wanted:
            self.fail(
                _(
                    "Join terms with + - : or *, close every bracket, write a power as "
                    "poly(x, 2), and put a name that holds spaces or signs in quotes."
                )
            )
        self.index += 1

    def enter(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(_("Nest brackets at most {most} deep.").format(most=MAX_NESTING))

    def leave(self) -> None:
        self.expect(")")
        self.depth -= 1

    def limit(self, count: int) -> None:
        if count > MAX_TERMS:
            self.fail(
                _("It makes more than {most:,} terms. Use fewer products.").format(most=MAX_TERMS)
            )

    def fail(self, advice: str) -> NoReturn:
        start = self.tokens[min(self.index, len(self.tokens) - 1)][1]
        raise FitlineError(
            _("Cannot read the formula at character {place}, near {near!r}. {advice}").format(
                place=start + 1, near=self.text[max(start - 25, 0) : start + 15], advice=advice
            )
        )
