"""A table of results, as text, Markdown, HTML, LaTeX or a frame. Users' names stay text in each."""

import math
import re
from abc import ABC, abstractmethod
from html import escape
from typing import Any, ClassVar

from fitline.errors import FitlineError
from fitline.formatting import printable, text_table
from fitline.messages import _

Cells = list[list[str]]  # the heading row first

PADDING = "padding:0.15em 0.6em"
_MARKDOWN = re.compile(r"[\\`*_\[\]|$~!]|(?<=\w):(?=//)|(?<=www)\.|(?<=\w)@")
_SYMBOLS = "×≤≥≠≈∞αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"  # LaTeX sets these only as mathematics
_SYMBOL_NAMES = """times leq geq neq approx infty alpha beta gamma delta varepsilon zeta eta theta
    iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi chi psi omega Gamma Delta Theta
    Lambda Xi Pi Sigma Phi Psi Omega"""
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "²": "$^2$", "−": "$-$", "–": "--", "…": r"\ldots{}"}
    | {sign: rf"$\{name}$" for sign, name in zip(_SYMBOLS, _SYMBOL_NAMES.split(), strict=True)}
)
_STARS = re.compile(r"(?<=\d)\*+$")
_NEGATIVE = re.compile(r"(?<![\w-])-(?=\d)")


class ResultTable(ABC):
    """Prints as aligned text, and shows as HTML in a notebook."""

    names_rows: ClassVar[bool] = True  # whether the first column does

    @abstractmethod
    def cells(self) -> Cells:
        """The table as people read it."""

    @abstractmethod
    def columns(self) -> dict[str, list[Any]]:
        """The table as data, by column."""

    def notes(self) -> list[str]:
        """Sentences to go under the table."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"rows": self.records()}

    def records(self) -> list[dict[str, Any]]:
        columns = self.columns()
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, map(_plain, row), strict=True)) for row in rows]

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.columns(), strict=False).fill_nan(None)

    def to_pandas(self) -> Any:
        """A frame, indexed by the rows' names if they have any."""
        try:
            import pandas as pd
        except ImportError as error:
            raise FitlineError(_("pandas is not installed. Use to_polars() instead.")) from error
        frame = pd.DataFrame(self.columns())
        return frame.set_index(frame.columns[0]) if self.names_rows else frame

    def to_text(self) -> str:
        table = text_table(self.cells(), left=int(self.names_rows))
        return "\n".join([table, *map(printable, self.notes())])

    def to_markdown(self) -> str:
        head, *body = ([_markdown(cell) for cell in row] for row in self.cells())
        rule = [":--", *["--:"] * (len(head) - 1)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
        return "\n\n".join([table, *map(_markdown, self.notes())])

    def to_html(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes())
        return without_tex(html_table(self.cells()) + notes)

    def to_latex(self) -> str:
        """A `tabular` that needs no package, followed by the notes."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self.cells())
        layout = "l" + "r" * (len(self.cells()[0]) - 1)
        lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", head, r"\hline", *body, r"\hline"]
        notes = (rf"\par{{\footnotesize {_latex(note)}}}" for note in self.notes())
        return "\n".join([*lines, r"\end{tabular}", *notes])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def html_table(cells: Cells) -> str:
    def row(texts: list[str], tag: str) -> str:
        sides = zip(["left"] + ["right"] * (len(texts) - 1), texts, strict=True)
        cells = (f'<{tag} style="text-align:{s};{PADDING}">{escape(t)}</{tag}>' for s, t in sides)
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row(texts, "td") for texts in cells[1:])
    return f"<table><thead>{row(cells[0], 'th')}</thead><tbody>{body}</tbody></table>"


def without_tex(html: str) -> str:
    """These classes stop Jupyter from reading the text between two dollar signs as TeX."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _markdown(text: str) -> str:
    return escape(_MARKDOWN.sub(r"\\\g<0>", printable(text)), quote=False)


def _latex(text: str) -> str:
    text = _STARS.sub(r"$^{\g<0>}$", _NEGATIVE.sub("$-$", printable(text).translate(_LATEX)))
    return "{}" * text.lstrip().startswith(("[", "*")) + text  # or the \\ before would take it
