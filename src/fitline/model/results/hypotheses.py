"""Hypotheses from text such as "a = b, c / d = 1". The text is parsed, and never run.

    hypotheses = equation {("," | ";" | "and") equation}
    equation   = sum {"=" sum}

A ratio or product of estimates is tested by the delta method. A sum follows
`fitline.expressions`, and alone is said to be zero. The name of a whole category stands for each of
its levels, and a baseline's coefficient is zero.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.column_map import level_name
from fitline.errors import suggestion
from fitline.expressions import COMPARISONS, Expression, Parser
from fitline.io.conditions import OPERATIONS
from fitline.messages import _
from fitline.model.results.terms import estimate_names, estimates, formula_terms

if TYPE_CHECKING:
    from fitline.model.model import Model

VALUE = -1  # its place in a form, after the derivative by each estimate
_LEVEL = re.compile(r"([^:\[]+)\[([^\]]*)\]")
_FACTOR = re.compile(r"(?<![^:])[^:\[]+")  # a part of a term's name, without its level
_NUMBER = re.compile(r"([\d.]+(e[+-]?\d+)?)?")
# Text that looks like a level, a call or a product is one name, so that a typo gets a suggestion.
_LIKE_A_TERM = r"[^\W\d][\w.]*(?:\[[^\]]*\]|\([^)]*\)|:[\w.]+)+"


class Hypothesis(NamedTuple):
    """The claim that a function of the estimates is zero. `form` is its gradient and its value."""

    text: str
    form: Floats
    start: int  # its place in the whole text


class HypothesisReader:
    """Reads hypotheses about one model. `parser.fail` refuses any part of their text."""

    def __init__(self, model: "Model", text: str) -> None:
        self.terms, self.values = estimate_names(model), estimates(model)
        self.names = _names(model, foreign="[T." in text or "C(" in text)
        self.parser = Parser(text, _("the hypothesis"), self._pattern(_squeezed(text)))

    def read(self) -> Iterator[Hypothesis]:
        yield from self._equation()
        while self.parser.take(",", ";", "；", "and", "&"):
            yield from self._equation()
        if self.parser.token.text in COMPARISONS:
            self.parser.fail(_("Only equalities can be tested. Use = there."))
        self.parser.expect("")

    def _pattern(self, text: str) -> str:
        """Matches the names that `text` holds, however they are spaced, the longest first."""
        names = [name for name in self.names if name in text and not _NUMBER.fullmatch(name)]
        spaced = (r"\s*".join(map(re.escape, n)) for n in sorted(names, key=len, reverse=True))
        return rf"(?:{'|'.join([*spaced, _LIKE_A_TERM])})(?![\w.(\[:])"

    def _equation(self) -> Iterator[Hypothesis]:
        sides = [self._side()]
        while self.parser.take("=", "=="):
            sides.append(self._side())
        if len(sides) == 1:
            sides.append(("0", Expression("number", "0")))
        for (text, left), following in pairwise(sides):
            # In a = b = 0, each is compared with the number.
            right_text, right = sides[-1] if sides[-1][1].kind == "number" else following
            lefts = {text: left}
            if left.kind == "name" and right.kind == "number" and self._estimates(left)[1:]:
                names = (self.terms[index] for index in self._estimates(left))
                lefts = {name: Expression("name", name) for name in names}
            for name, side in lefts.items():
                form = self._form(Expression("operation", "-", (side, right)))
                if not np.isfinite(form).all():
                    self.parser.fail(_("That number is too large."), left.start)
                if not form[:VALUE].any():
                    self.parser.fail(_("That says nothing about any term."), left.start)
                yield Hypothesis(f"{name} = {right_text}", form, left.start)

    def _side(self) -> tuple[str, Expression]:
        parser, start = self.parser, self.parser.token.start
        if parser.token.kind == "end":
            parser.fail(_("A term or a number is expected there, as in: a = b, c = 0"))
        expression = parser.sum()
        return parser.text[start : parser.token.start].strip(), expression

    @np.errstate(all="ignore")
    def _form(self, node: Expression) -> Floats:
        form: Floats = np.zeros(len(self.terms) + 1)
        if node.kind == "number":
            form[VALUE] = float(node.value)
            return form
        if node.kind in ("name", "quoted"):
            if len(indices := self._estimates(node)) > 1:
                advice = _("That has several coefficients. Name one, such as {term}.")
                self.parser.fail(advice.format(term=self.terms[indices[0]]), node.start)
            form[indices], form[VALUE] = 1, self.values[indices].sum()
            return form
        forms = [self._form(part) for part in node.parts]
        match node.kind, node.value, forms:
            case "operation", "+" | "-" | "negative", _any:
                return OPERATIONS[node.value](*forms)
            case "operation", "*", [a, b]:
                form = a * b[VALUE] + b * a[VALUE]
                form[VALUE] = a[VALUE] * b[VALUE]
            case "operation", "/", [a, b] if b[VALUE]:
                form = (a - b * (a[VALUE] / b[VALUE])) / b[VALUE]
                form[VALUE] = a[VALUE] / b[VALUE]
            case _any:
                advice = _("Only add, subtract, multiply and divide, and not by zero.")
                self.parser.fail(advice, node.start)
        return np.asarray(form)

    def _estimates(self, node: Expression) -> list[int]:
        """Those that a name stands for; none for a baseline."""
        if (indices := self.names.get(_squeezed(node.value))) is None:
            text, hint = _("There is no term {name!r}. {hint}"), suggestion(node.value, self.terms)
            self.parser.fail(text.format(name=node.value, hint=hint), node.start)
        return indices


def _names(model: "Model", foreign: bool) -> dict[str, list[int]]:
    """The estimates that each name stands for; with `foreign`, in statsmodels' spellings too."""
    names = {term.label: term.indices for term in formula_terms(model)}
    for column, key in model.column_map.baselines.items():
        names[level_name(model.column_stats, column, key)] = []
    names |= {term: [index] for index, term in enumerate(model.column_map.terms, 1)}
    patterns = (r"\1[T.\2]", r"C(\1)[T.\2]", r"C(\1)[\2]") if foreign else ()
    respelt = {_LEVEL.sub(p, name): indices for p in patterns for name, indices in names.items()}
    names = {
        _squeezed(n): indices for n, indices in (respelt | _spelled(model, names) | names).items()
    }
    intercept = ("intercept", "Intercept", "const") if model.design.intercept else ()
    swapped = {":".join(name.split(":")[::-1]): indices for name, indices in names.items()}
    return {name: [0] for name in intercept} | swapped | names


def _spelled(model: "Model", names: dict[str, list[int]]) -> dict[str, list[int]]:
    """The same names with their factors as the formula spelled them, such as I(a**2) for I(a^2)."""
    written: dict[str, str] = {}
    for factor in (factor for factor in model.design.factors if factor.spelled):
        stem, bracket, _number = factor.names()[0].partition("[")  # as in a spline's names
        written |= dict.fromkeys(
            [factor.label, stem] if bracket else [factor.label], factor.spelled
        )

    def spelled(name: str) -> str:
        return _FACTOR.sub(lambda found: written.get(found[0], found[0]), name)

    return {spelled(name): indices for name, indices in names.items()}


def _squeezed(text: str) -> str:
    return "".join(text.split())
