"""The summary, for a terminal and for a notebook."""

from html import escape
from typing import TYPE_CHECKING

from fitline.formatting import printable, text_table
from fitline.messages import _
from fitline.model import outline
from fitline.model.effects import effects_table

if TYPE_CHECKING:
    from fitline.model.model import Model

SHOWN_TERMS = 40
Part = list[str] | list[list[str]]  # lines, or a table under its heading row


def as_text(model: "Model", *, warnings: bool = True) -> str:
    parts = _parts(model, warnings)
    parts[0] = [outline.equation(model), *outline.headline(model)]
    return "\n\n".join(
        text_table(part)
        if isinstance(part[0], list)
        else "\n".join(printable(str(line)) for line in part)
        for part in parts
    )


def as_html(model: "Model") -> str:
    html = [f"<p><strong>{escape(outline.equation(model))}</strong></p>"]
    for part in _parts(model, warnings=True):
        if isinstance(part[0], list):
            rows = [_row(row, "td" if index else "th") for index, row in enumerate(part)]
            html.append(
                f"<table><thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody></table>"
            )
        else:
            html.append(f"<p>{'<br>'.join(escape(str(line)) for line in part)}</p>")
    # These classes stop Jupyter from reading the text between two dollar signs as TeX.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(html)}</div>'


def warning_lines(model: "Model") -> list[str]:
    return [_("Warning: {text}").format(text=text) for text in model.warnings]


def _parts(model: "Model", warnings: bool) -> list[Part]:
    parts: list[Part] = [
        outline.headline(model),
        (outline.coefficient_table if model.lists_terms else effects_table)(model, SHOWN_TERMS),
        outline.fit_statistics(model) + outline.reading_of_terms(model),
        model.validation.table() if model.validation else [],
        outline.accounting(model),
        warning_lines(model) if warnings else [],
    ]
    return [part for part in parts if part]


def _row(cells: list[str] | str, tag: str) -> str:
    sides = ["left"] + ["right"] * (len(cells) - 1)
    pairs = zip(sides, cells, strict=True)
    return (
        "<tr>"
        + "".join(f'<{tag} style="text-align:{s}">{escape(c)}</{tag}>' for s, c in pairs)
        + "</tr>"
    )
