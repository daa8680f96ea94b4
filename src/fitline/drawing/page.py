"""The shell of every page: one HTML file that fetches nothing and runs nothing."""

import os
import re
from base64 import b64encode
from functools import cache, partial
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from fitline.drawing.files import PACKAGED_FONT, render
from fitline.errors import FitlineError
from fitline.formatting import printable
from fitline.messages import _, current_language, ngettext
from fitline.output import replacing

CHINESE = re.compile("[\\u3000-\\u9fff\\uff00-\\uffef]")


class Page(str):
    """The HTML of a page, which can also save itself and show in a notebook."""

    def save(self, path: str | os.PathLike[str]) -> None:
        check_name(path)
        with replacing(path) as file:
            file.write(self.encode(errors="replace"))

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self)}" width="100%" height="800"></iframe>'


def page(package: str, template: str, **context: Any) -> Page:
    """A template of the `package`, or of this one, filled in. Every value is escaped."""
    filled = partial(
        templates_of(package).get_template(template).render, context, language=current_language()
    )
    html = filled(font="")
    if chinese := "".join(sorted(set(CHINESE.findall(html)))):
        html = filled(font=_font_of(chinese))
    return Page(html)


def embedded(figure: Any) -> str:
    """A figure as the address of an image."""
    return f"data:image/svg+xml;base64,{b64encode(render(figure, 'svg')).decode()}"


def check_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise FitlineError(
            _(
                "Cannot write a page as {name}. Use .html; for a PDF, print that from a browser."
            ).format(name=path)
        )


def _font_of(characters: str) -> str:
    """The address of a font of these characters alone, for a reader whose machine has none."""
    from fontTools import subset, ttLib  # type: ignore[import-untyped]

    cutter = subset.Subsetter(subset.Options(name_IDs=["*"]))  # the names hold the licence
    cutter.populate(text=characters)
    with ttLib.TTFont(PACKAGED_FONT) as font:
        cutter.subset(font)
        font.flavor = "woff"
        font.save(file := BytesIO())
    return f"data:font/woff;base64,{b64encode(file.getvalue()).decode()}"


@cache
def templates_of(package: str) -> Environment:
    """The package's templates, and then this one's. They escape every value, and translate."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("fitline.drawing")]),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.i18n", "jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.install_gettext_callables(_, ngettext)  # type: ignore[attr-defined]
    environment.filters["printable"] = printable
    return environment
