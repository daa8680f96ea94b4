"""The one table that results are shown in: as text, Markdown, HTML, LaTeX or a frame.

Users' names stay text in every format.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any, ClassVar

from fitline.errors import FitlineError
from fitline.formatting import printable, text_table
from fitline.messages import _

Cells = list[list[str]]  # the heading row first
Section = list[str] | Cells  # a paragraph's lines, or a table; an empty one is not shown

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
    """The base of a result. It prints as aligned text, and shows as HTML in a notebook.

    A subclass gives its `cells` for people and its `columns` for programs, and no layout.
    """

    names_rows: ClassVar[bool] = True  # whether the first column holds the rows' names
    index: Any = None  # the rows' labels, if they are those of a pandas frame

    @abstractmethod
    def cells(self) -> Cells:
        """The table as people read it."""

    @abstractmethod
    def columns(self) -> Mapping[str, Any]:
        """The table as data: a list or an array for each column."""

    def notes(self) -> list[str]:
        """Sentences to go under the table."""
        return []

    def sections(self) -> list[Section]:
        """All that is printed, for a result that has more to say than its table and notes."""
        return [self.cells(), self.notes()]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"rows": self.records()}

    def records(self) -> list[dict[str, Any]]:
        """The table as JSON data, with a dict for each row."""
        columns = json_data(self.columns())
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.columns(), strict=False).fill_nan(None)

    def to_pandas(self) -> Any:
        """A frame, indexed as the frame that the rows came from, or by any names that they have."""
        try:
            import pandas as pd
        except ImportError as error:
            raise FitlineError(_("pandas is not installed. Use to_polars() instead.")) from error
        frame = pd.DataFrame(self.columns())
        if self.index is not None:
            return frame.set_axis(self.index)
        return frame.set_index(frame.columns[0]) if self.names_rows else frame

    def to_text(self) -> str:
        return as_text(self.sections(), left=int(self.names_rows))

    def to_markdown(self) -> str:
        head, *body = ([_markdown(cell) for cell in row] for row in self.cells())
        rule = [":--", *["--:"] * (len(head) - 1)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
        return "\n\n".join([table, *map(_markdown, self.notes())])

    def to_html(self) -> str:
        return as_html([self.cells(), self.notes()])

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
        return as_html(self.sections())


def as_text(sections: Iterable[Any], left: int = 1) -> str:
    """Sections for a terminal. The first `left` columns of a table are flush left."""
    return "\n\n".join(
        text_table(part, left) if isinstance(part[0], list) else "\n".join(map(printable, part))
        for part in filter(None, sections)
    )


def as_html(sections: Iterable[Section]) -> str:
    """Sections for a notebook. The classes stop Jupyter from reading "$1 to $2" as TeX."""
    html = "".join(map(_html_section, filter(None, sections)))
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def json_data(value: Any) -> Any:
    """`value` as strict JSON holds it: arrays become lists, dataclasses dicts, and NaN None."""
    import msgspec

    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda array: array.tolist()))


def _html_section(section: Any) -> str:
    if isinstance(section[0], str):
        return f"<p>{'<br>'.join(map(escape, section))}</p>"
    body = "".join(_html_row(row, "td") for row in section[1:])
    return f"<table><thead>{_html_row(section[0], 'th')}</thead><tbody>{body}</tbody></table>"


def _html_row(texts: list[str], tag: str) -> str:
    cells = (
        f'<{tag} style="text-align:{"right" if index else "left"};{PADDING}">{escape(text)}</{tag}>'
        for index, text in enumerate(texts)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _markdown(text: str) -> str:
    return escape(_MARKDOWN.sub(r"\\\g<0>", printable(text)), quote=False)


def _latex(text: str) -> str:
    text = _STARS.sub(r"$^{\g<0>}$", _NEGATIVE.sub("$-$", printable(text).translate(_LATEX)))
    return "{}" * text.lstrip().startswith(("[", "*")) + text  # or the \\ before would take it
