"""The summary, for a terminal and for a notebook."""

from html import escape
from typing import TYPE_CHECKING

from fitline.formatting import printable, text_table
from fitline.messages import _
from fitline.model import outline
from fitline.model.effects import effects_table
from fitline.model.guesses import guesses_of
from fitline.model.results.table import html_table, without_tex

if TYPE_CHECKING:
    from fitline.model.model import Model

SHOWN_TERMS = 40
Part = list[str] | list[list[str]]  # lines, or a table under its heading row


def as_text(
    model: "Model", *, warnings: bool = True, most: int = SHOWN_TERMS, level: float = 0.95
) -> str:
    guessed, remarks = warning_parts(model) if warnings else ([], [])
    opening = [line for part in model.parts for line in part.opening()]
    top = [outline.equation(model), *outline.headline(model)]
    parts: list[Part] = [guessed, opening, top, *_parts(model, most, level), remarks]
    return "\n\n".join(
        text_table(part)
        if isinstance(part[0], list)
        else "\n".join(printable(str(line)) for line in part)
        for part in filter(None, parts)
    )


def as_html(model: "Model", *, most: int = SHOWN_TERMS, level: float = 0.95) -> str:
    guessed, remarks = warning_parts(model)
    opening = (line for part in model.parts for line in part.opening())
    html = [f"<p>{escape(line)}</p>" for line in (*guessed, *opening)]
    html.append(f"<p><strong>{escape(outline.equation(model))}</strong></p>")
    for part in filter(None, [outline.headline(model), *_parts(model, most, level), remarks]):
        if isinstance(part[0], list):
            html.append(html_table(part))
        else:
            html.append(f"<p>{'<br>'.join(escape(str(line)) for line in part)}</p>")
    return without_tex("".join(html))


def warning_lines(model: "Model") -> list[str]:
    return [_("Warning: {text}").format(text=text) for text in model.warnings]


def warning_parts(model: "Model") -> tuple[list[str], list[str]]:
    """The guesses, which stand above a summary, and the remarks on the fit, which end it."""
    lines, count = warning_lines(model), len(guesses_of(model))
    return lines[:count], lines[count:]


def _parts(model: "Model", most: int, level: float) -> list[Part]:
    return [
        outline.coefficient_table(model, most, level)
        if model.lists_terms
        else model.traits.table() or effects_table(model, most),
        outline.fit_statistics(model) + outline.reading_of_terms(model),
        model.validation.table() if model.validation else [],
        outline.accounting(model),
    ]
