"""The grammar that formulas, row filters and hypotheses share. Text is parsed, and never run.

    either     = both {"or" both}                 "|" too
    both       = negation {"and" negation}        "&" too
    negation   = "not" negation | comparison      "!" and "~" too
    comparison = sum {("<" | "<=" | ">" | ">=" | "==" | "!=") sum} | sum ["not"] "in" list
    sum        = product {("+" | "-") product}
    product    = signed {("*" | "/") signed}
    signed     = ("-" | "+") signed | atom [("^" | "**") signed]
    atom       = number | name | quoted | list | "(" either ")" | name "(" arguments ")"

Quoted text is a column's name, except where it is compared with something or is a function's
option. Text in backticks is always a name.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, NoReturn

from fitline.errors import FitlineError
from fitline.messages import _

MAX_CHARACTERS = 100_000  # room for thousands of terms
MAX_NESTING = 20  # of brackets; the parser recurses, and Python's stack is finite
MAX_DEPTH = 100  # of operations, one inside the other; so does whatever walks the tree
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LOGICAL = ("and", "or", "not", "in")

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.])"
_TOKEN = (
    rf"""(?P<name>`[^`]*`)|(?P<quoted>"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)|(?P<number>{_NUMBER})"""
    r"|(?P<word>[\w.]+)|(?P<sign>\*\*|[<>=!]=|<>|&&|\|\||%in%|\S)"
)
_SPELLINGS = dict(
    zip("～＋－＊／：（），＝＜＞｜≤≥≠", [*"~+-*/:(),=<>|", "<=", ">=", "!="], strict=True)
)
_SPELLINGS |= {"**": "^", "<>": "!=", "&&": "&", "||": "|"}


@dataclass(frozen=True)
class Expression:
    """A node of the tree. An operation's `value` is its sign, and a call's its function."""

    kind: Literal["number", "name", "quoted", "list", "operation", "call", "keyword"]
    value: str = ""
    parts: tuple["Expression", ...] = ()
    start: int = field(default=0, compare=False)  # its place in the text, from 0
    depth: int = field(default=0, compare=False)
    text: str = field(default="", compare=False)  # as it was written, if it is an argument


class Token(NamedTuple):
    kind: str  # a group of `_TOKEN`, "term" or "end"
    text: str
    start: int


def parse_expression(text: str, what: str) -> tuple[Expression, "Parser"]:
    """All of `text` as one expression, and the parser, whose `fail` points at any part of it."""
    parser = Parser(text, what)
    expression = parser.either()
    parser.expect("")
    return expression, parser


class Parser:
    """Reads `text` from left to right. `what` names it in messages, as in "the formula".

    Text that matches the pattern `terms` is one name, whatever signs it holds.
    """

    def __init__(self, text: str, what: str, terms: str = "(?!)") -> None:
        if len(text) > MAX_CHARACTERS:
            message = _("Cannot read {what}: it is longer than {most:,} characters. Shorten it.")
            raise FitlineError(message, what=what, most=MAX_CHARACTERS)
        self.text, self.what = text, what
        self.tokens = [
            Token(m.lastgroup or "", _SPELLINGS.get(m[0], m[0]), m.start())
            for m in re.finditer(f"(?P<term>{terms})|{_TOKEN}", text)
        ]
        self.tokens.append(Token("end", "", len(text)))
        self.index = self.nesting = 0

    def either(self) -> Expression:
        return self._chain(self._both, {"or": "or", "OR": "or", "|": "or"})

    def sum(self) -> Expression:
        return self._chain(self._product, {"+": "+", "-": "-"})

    def atom(self) -> Expression:
        kind, text, start = self.token
        if opening := self.take("(", "["):
            items = self._items(")" if opening == "(" else "]")
            is_list = len(items) != 1 or opening == "["
            return self._node("list", "", items, start) if is_list else items[0]
        if kind in ("sign", "end"):
            self.fail(_("A column name is expected there."))
        self.index += 1
        if kind == "word" and self.take("("):
            function = text.removeprefix("np.").removeprefix("numpy.")
            items = self._items(")")
            return self._node("list" if function == "c" else "call", function, items, start)
        if kind == "number":
            if not math.isfinite(float(text)):
                self.fail(_("That number is too large."), start)
            return Expression("number", text, start=start)
        name = text if kind in ("word", "term") else text[1:-1]
        return Expression("quoted" if kind == "quoted" else "name", name, start=start)

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    def take(self, *wanted: str) -> str:
        """The next token if it is one of these, which is then passed; else ""."""
        if (text := self.token.text) not in wanted or not text:
            return ""
        self.index += 1
        return text

    def expect(self, wanted: str) -> None:
        """Pass `wanted`, which must come next; "" is the end of the text."""
        if self.token.text != wanted:
            self.fail(
                _(
                    "Join the parts with signs such as +, close every bracket, and put a name "
                    "that holds spaces or signs in quotes."
                )
            )
        self.index += bool(wanted)

    def enter(self) -> None:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            self.fail(_("Nest brackets at most {most} deep.").format(most=MAX_NESTING))

    def leave(self, closing: str = "") -> None:
        if closing:
            self.expect(closing)
        self.nesting -= 1

    def fail(self, advice: str, start: int | None = None) -> NoReturn:
        """Refuse the text, pointing at `start` or else at the next token."""
        start = self.token.start if start is None else start
        raise FitlineError(
            _("Cannot read {what} at character {place}, near {near!r}. {advice}"),
            what=self.what,
            place=start + 1,
            near=self.text[max(start - 25, 0) : start + 15],
            advice=advice,
        )

    def _both(self) -> Expression:
        return self._chain(self._negation, {"and": "and", "AND": "and", "&": "and"})

    def _negation(self) -> Expression:
        if not self.take("not", "NOT", "!", "~"):
            return self._comparison()
        return self._operation("not", self._nested(self._negation))

    def _comparison(self) -> Expression:
        left = self.sum()
        if self.token.text in ("in", "%in%", "not"):
            negated = self.take("not")
            self.expect("%in%" if self.token.text == "%in%" else "in")
            among = self.atom()
            test = self._operation("in", left, *(among.parts if among.kind == "list" else [among]))
            return self._operation("not", test) if negated else test
        whole = None
        while sign := self.take(*COMPARISONS, "="):  # 1 < x < 5 means both comparisons
            right = self.sum()
            test = self._operation("==" if sign == "=" else sign, left, right)
            whole, left = self._operation("and", whole, test) if whole else test, right
        return whole or left

    def _product(self) -> Expression:
        return self._chain(self._signed, {"*": "*", "/": "/"})

    def _signed(self) -> Expression:
        if sign := self.take("-", "+"):
            operand = self._nested(self._signed)
            if sign == "-" and operand.kind == "number":
                return replace(operand, value=f"-{operand.value}".removeprefix("--"))
            return self._operation("negative", operand) if sign == "-" else operand
        base = self.atom()
        return self._operation("^", base, self._nested(self._signed)) if self.take("^") else base

    def _items(self, closing: str) -> tuple[Expression, ...]:
        self.enter()
        items = []
        while self.token.text != closing:
            kind, text, start = self.token
            is_keyword = kind == "word" and self.tokens[self.index + 1].text == "="
            if is_keyword and self._in_call():
                self.index += 2
                items.append(self._node("keyword", text, (self.either(),), start))
            else:
                item = self.either()
                items.append(replace(item, text=self.text[start : self.token.start].strip()))
            if not self.take(","):
                break
        self.leave(closing)
        return tuple(items)

    def _in_call(self) -> bool:
        """Whether the next token starts an argument. In plain brackets, `=` is a comparison."""
        before = self.tokens[self.index - 1]
        opened_by = self.tokens[self.index - 2] if self.index > 1 else before
        is_function = opened_by.kind == "word" and opened_by.text.lower() not in _LOGICAL
        return before.text == "," or (is_function and opened_by.text != "I")

    def _nested(self, read: Callable[[], Expression]) -> Expression:
        self.enter()
        expression = read()
        self.leave()
        return expression

    def _chain(self, operand: Callable[[], Expression], signs: dict[str, str]) -> Expression:
        left = operand()
        while sign := self.take(*signs):
            left = self._operation(signs[sign], left, operand())
        return left

    def _operation(self, sign: str, *operands: Expression) -> Expression:
        return self._node("operation", sign, operands, operands[0].start)

    def _node(
        self,
        kind: Literal["list", "operation", "call", "keyword"],
        value: str,
        parts: tuple[Expression, ...],
        start: int,
    ) -> Expression:
        depth = 1 + max((part.depth for part in parts), default=0)
        if depth > MAX_DEPTH:
            self.fail(_("Use at most {most} operations in a row.").format(most=MAX_DEPTH))
        return Expression(kind, value, parts, start, depth)
