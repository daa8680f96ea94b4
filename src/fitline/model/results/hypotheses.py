"""Linear hypotheses from text such as "a = b, c = 0". The text is parsed, and never run.

    hypotheses = equation {("," | ";" | "and") equation}
    equation   = sum {"=" sum}

A sum follows `fitline.expressions`, and alone is said to be zero. The name of a whole category
stands for each of its levels, and a baseline's coefficient is zero.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.design.column_map import level_label
from fitline.errors import suggestion
from fitline.expressions import COMPARISONS, Expression, Parser
from fitline.io.conditions import OPERATIONS
from fitline.messages import _
from fitline.model.results.terms import estimate_names, formula_terms

if TYPE_CHECKING:
    from fitline.model.model import Model

CONSTANT = -1  # its place in a linear form, after the weight of each estimate
_LEVEL = re.compile(r"([^:\[]+)\[([^\]]*)\]")
_NUMBER = re.compile(r"([\d.]+(e[+-]?\d+)?)?")
# Text that looks like a level, a call or a product is one name, so that a typo gets a suggestion.
_LIKE_A_TERM = r"[^\W\d][\w.]*(?:\[[^\]]*\]|\([^)]*\)|:[\w.]+)+"


class Hypothesis(NamedTuple):
    """The claim that a linear form of the estimates is zero."""

    text: str
    form: Floats
    start: int  # its place in the whole text


class HypothesisReader:
    """Reads hypotheses about one model. `parser.fail` refuses any part of their text."""

    def __init__(self, model: "Model", text: str) -> None:
        self.terms = estimate_names(model)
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
                if not form[:CONSTANT].any():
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
        form = np.zeros(len(self.terms) + 1)
        if node.kind == "number":
            form[CONSTANT] = float(node.value)
            return form
        if node.kind in ("name", "quoted"):
            if len(indices := self._estimates(node)) > 1:
                advice = _("That has several coefficients. Name one, such as {term}.")
                self.parser.fail(advice.format(term=self.terms[indices[0]]), node.start)
            form[indices] = 1
            return form
        forms = [self._form(part) for part in node.parts]
        numbers = [None if part[:CONSTANT].any() else part[CONSTANT] for part in forms]
        match node.value, numbers:
            case "+" | "-" | "negative", _any if node.kind == "operation":
                return OPERATIONS[node.value](*forms)
            case "*", [float(factor), _second]:
                return forms[1] * factor
            case "*" | "/", [_first, float(factor)] if factor or node.value == "*":
                return OPERATIONS[node.value](forms[0], factor)
        return self.parser.fail(
            _("Only add and subtract terms, and multiply or divide them by numbers."), node.start
        )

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
        names[f"{column}[{level_label(model.column_stats, column, key)}]"] = []
    names |= {term: [index] for index, term in enumerate(model.column_map.terms, 1)}
    patterns = (r"\1[T.\2]", r"C(\1)[T.\2]", r"C(\1)[\2]") if foreign else ()
    respelt = {_LEVEL.sub(p, name): indices for p in patterns for name, indices in names.items()}
    names = {_squeezed(name): indices for name, indices in (respelt | names).items()}
    intercept = ("intercept", "Intercept", "const") if model.design.intercept else ()
    swapped = {":".join(name.split(":")[::-1]): indices for name, indices in names.items()}
    return {name: [0] for name in intercept} | swapped | names


def _squeezed(text: str) -> str:
    return "".join(text.split())
