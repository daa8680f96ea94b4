"""A file that a browser sent, kept under a name of our own."""

import re
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePath
from secrets import token_hex
from typing import BinaryIO

from fitline.errors import FitlineError
from fitline.formatting import printable
from fitline.io.sources.files import File
from fitline.output import replacing


class Upload:
    """The file is removed when nothing refers to it, so a running fit never loses its rows."""

    def __init__(self, folder: Path, name: str | None, content: BinaryIO) -> None:
        self.name = own_name(name)
        suffix = re.search(r"\.[a-zA-Z0-9]{1,8}$", self.name)
        self.path = folder / (token_hex(12) + (suffix[0] if suffix else ""))
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with self.named(), replacing(self.path) as file:
            shutil.copyfileobj(content, file)

    @property
    def stem(self) -> str:
        return PurePath(self.name.removesuffix(".gz")).stem

    @contextmanager
    def named(self) -> Iterator[None]:
        """Messages raised in this block give the file's own name, not its place on the server."""
        try:
            yield
        except FitlineError as error:
            message = str(error).replace(str(self.path), self.name)
            cures = {f"cure{index}": option for index, option in enumerate(error.options)}
            raise FitlineError("{message}", message=message, **cures) from None

    @cached_property
    def sheets(self) -> list[str]:
        """Empty unless this is a workbook that opens."""
        with suppress(FitlineError):
            return File.at(self.path).sheet_names()
        return []


def own_name(name: str | None) -> str:
    """To show, never to open: without folders or control characters."""
    return printable(re.split(r"[/\\]", name or "")[-1])[-150:] or "data.csv"
