"""The summary, for a terminal and for a notebook."""

from html import escape
from typing import TYPE_CHECKING

from fitline.formatting import printable, text_table
from fitline.messages import _
from fitline.model import outline
from fitline.model.effects import effects_table
from fitline.model.results.table import html_table, without_tex

if TYPE_CHECKING:
    from fitline.model.model import Model

SHOWN_TERMS = 40
Part = list[str] | list[list[str]]  # lines, or a table under its heading row


def as_text(
    model: "Model", *, warnings: bool = True, most: int = SHOWN_TERMS, level: float = 0.95
) -> str:
    parts = _parts(model, warnings, most, level)
    parts[0] = [outline.equation(model), *outline.headline(model)]
    return "\n\n".join(
        text_table(part)
        if isinstance(part[0], list)
        else "\n".join(printable(str(line)) for line in part)
        for part in parts
    )


def as_html(model: "Model", *, most: int = SHOWN_TERMS, level: float = 0.95) -> str:
    html = [f"<p><strong>{escape(outline.equation(model))}</strong></p>"]
    for part in _parts(model, True, most, level):
        if isinstance(part[0], list):
            html.append(html_table(part))
        else:
            html.append(f"<p>{'<br>'.join(escape(str(line)) for line in part)}</p>")
    return without_tex("".join(html))


def warning_lines(model: "Model") -> list[str]:
    return [_("Warning: {text}").format(text=text) for text in model.warnings]


def _parts(model: "Model", warnings: bool, most: int, level: float) -> list[Part]:
    parts: list[Part] = [
        outline.headline(model),
        outline.coefficient_table(model, most, level)
        if model.lists_terms
        else model.traits.table() or effects_table(model, most),
        outline.fit_statistics(model) + outline.reading_of_terms(model),
        model.validation.table() if model.validation else [],
        outline.accounting(model),
        warning_lines(model) if warnings else [],
    ]
    return [part for part in parts if part]
