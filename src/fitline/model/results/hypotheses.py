"""Linear hypotheses from text such as "a = b, c = 0". The text is parsed, and never run."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn

from fitline.design.column_map import level_label
from fitline.errors import suggestion
from fitline.expressions import MAX_CHARACTERS, Expression, Parser
from fitline.messages import _
from fitline.model.results.terms import estimate_names, formula_terms

if TYPE_CHECKING:
    from fitline.model.model import Model

CONSTANT, BASELINE = -1, -2
Form = dict[int, float]  # the weight of each estimate, and of the CONSTANT 1
_LEVEL = re.compile(r"([^:\[]+)\[([^\]]*)\]")
_NUMBER = re.compile(r"[\d.]+(e[+-]?\d+)?")


@dataclass(frozen=True)
class Hypothesis:
    """That a linear form is zero."""

    text: str
    form: Form
    start: int  # its place in the whole text


class HypothesisReader:
    """hypotheses = equation {("," | ";" | "and") equation};  equation = sum {"=" sum}

    A sum alone is said to be zero. The name of a whole category stands for each of its levels,
    and a baseline's coefficient is zero.
    """

    def __init__(self, model: "Model", text: str) -> None:
        self.terms = estimate_names(model)
        self.names = _names(model, foreign="[T." in text or "C(" in text)
        self.found: dict[int, list[int]] = {}  # by place in the text
        masked = self._masked(text) if len(text) <= MAX_CHARACTERS else text
        self.parser = Parser(masked, _("the hypothesis"))
        self.parser.text = text

    def read(self) -> list[Hypothesis]:
        hypotheses = self._equation()
        while self.parser.take(",", ";", "；", "and", "&"):
            hypotheses += self._equation()
        if self.parser.token.text in ("<", "<=", ">", ">=", "!="):
            self.parser.fail(_("Only equalities can be tested. Use = there."))
        self.parser.expect("")
        return hypotheses

    def _equation(self) -> list[Hypothesis]:
        sides = [self._side()]
        while self.parser.take("=", "=="):
            sides.append(self._side())
        if len(sides) == 1:
            sides.append(("0", Expression("number", "0")))
        if sides[-1][1].kind == "number":  # in a = b = 0, each is compared with the number
            pairs = [(side, sides[-1]) for side in sides[:-1]]
        else:
            pairs = list(pairwise(sides))
        hypotheses = []
        for (left_text, left), (right_text, right) in pairs:
            several = self.found.get(left.start, []) if left.kind == "name" else []
            if len(several) > 1 and right.kind == "number":
                lefts = [(self.terms[index], {index: 1.0}) for index in several]
            else:
                lefts = [(left_text, self._form(left))]
            for text, form in lefts:
                difference = self._checked(_plus(form, self._form(right), -1), left.start)
                hypotheses.append(Hypothesis(f"{text} = {right_text}", difference, left.start))
        return hypotheses

    def _side(self) -> tuple[str, Expression]:
        parser, start = self.parser, self.parser.token.start
        if parser.token.kind == "end":
            parser.fail(_("A term or a number is expected there, as in: a = b, c = 0"))
        expression = parser.sum()
        if parser.token.text in ("[", ":") and expression.kind == "name":
            self._unknown(re.split(r"[=,]", parser.text[start:])[0].strip(), start)
        return parser.text[start : parser.token.start].strip(), expression

    def _form(self, node: Expression) -> Form:
        if node.kind == "number":
            return {CONSTANT: float(node.value)}
        if node.kind in ("name", "quoted"):
            indices = self.found.get(node.start) or self.names.get(_squeezed(node.value))
            if not indices:
                self._unknown(node.value, node.start)
            if len(indices) > 1:
                advice = _("That has several coefficients. Name one, such as {term}.")
                self.parser.fail(advice.format(term=self.terms[indices[0]]), node.start)
            return {CONSTANT: 0.0} if indices == [BASELINE] else {indices[0]: 1.0}
        if node.kind == "call":
            self._unknown(self.parser.text[node.start :].partition(")")[0] + ")", node.start)
        forms = [self._form(part) for part in node.parts] if node.kind == "operation" else []
        numbers = [form[CONSTANT] if form.keys() == {CONSTANT} else None for form in forms]
        match node.value, numbers:
            case "negative", [_first]:
                return _plus({}, forms[0], -1)
            case "+" | "-", [_first, _second]:
                return _plus(forms[0], forms[1], 1 if node.value == "+" else -1)
            case "*", [float(factor), _second]:
                return _plus({}, forms[1], factor)
            case "*", [_first, float(factor)]:
                return _plus({}, forms[0], factor)
            case "/", [_first, float(divisor)] if divisor:
                return _plus({}, forms[0], 1 / divisor)
        return self.parser.fail(
            _("Only add and subtract terms, and multiply or divide them by numbers."), node.start
        )

    def _checked(self, form: Form, start: int) -> Form:
        if not all(map(math.isfinite, form.values())):
            self.parser.fail(_("That number is too large."), start)
        if not any(weight for index, weight in form.items() if index != CONSTANT):
            self.parser.fail(_("That says nothing about any term."), start)
        return form

    def _unknown(self, name: str, start: int) -> NoReturn:
        hint = suggestion(name, self.terms)
        self.parser.fail(_("There is no term {name!r}. {hint}").format(name=name, hint=hint), start)

    def _masked(self, text: str) -> str:
        """The text with each term's name, which may hold any sign, as a word of the same length."""
        places = [place for place, sign in enumerate(text) if not sign.isspace()]
        squeezed, masked, at = _squeezed(text), list(text), 0
        lengths = sorted({len(name) for name in self.names}, reverse=True)
        while at < len(places):
            for length in (n for n in lengths if at + n <= len(places)):
                name, start, stop = squeezed[at : at + length], places[at], places[at + length - 1]
                if name in self.names and not _NUMBER.fullmatch(name) and _alone(text, start, stop):
                    self.found[start] = self.names[name]
                    masked[start : stop + 1] = "x" * (stop + 1 - start)
                    at += length - 1
                    break
            else:
                if text[places[at]] in "`'\"":  # quoted text is the parser's to read
                    at = max(squeezed.find(text[places[at]], at + 1), at)
            at += 1
        return "".join(masked)


def _names(model: "Model", foreign: bool) -> dict[str, list[int]]:
    """The estimates that each name stands for; with `foreign`, in statsmodels' spellings too."""
    names = {_squeezed(term.label): term.indices for term in formula_terms(model)}
    baselines = [
        (BASELINE, f"{column}[{level_label(model.column_stats, column, key)}]")
        for column, key in model.column_map.baselines.items()
    ]
    for index, term in [*baselines, *enumerate(model.column_map.terms, 1)]:
        patterns = (r"\1[T.\2]", r"C(\1)[T.\2]", r"C(\1)[\2]") if foreign else ()
        spellings = [*(_LEVEL.sub(pattern, term) for pattern in patterns), term]
        names |= dict.fromkeys(map(_squeezed, spellings), [index])  # noqa: RUF024
    intercept = ("intercept", "Intercept", "const") if model.design.intercept else ()
    swapped = {":".join(name.split(":")[::-1]): indices for name, indices in names.items()}
    return {name: [0] for name in intercept} | swapped | names


def _alone(text: str, start: int, stop: int) -> bool:
    """Whether the text from `start` to `stop` is no part of a longer word or of a call."""
    before, after = text[max(start - 1, 0) : start], text[stop + 1 : stop + 2]
    return not re.match(r"[\w.]", before) and not re.match(r"[\w.(\[:]", after)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _plus(first: Form, second: Form, factor: float) -> Form:
    return first | {index: first.get(index, 0) + factor * w for index, w in second.items()}
