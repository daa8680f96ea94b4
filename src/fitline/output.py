"""Writing a file whole or not at all, and never over the user's data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from fitline.errors import FitlineError, cause
from fitline.messages import _

MODEL_MARK = b'"fitline_format"'  # among the first bytes of every model file

_output: ContextVar[str | None] = ContextVar("output", default=None)


def will_write(path: str | None) -> None:
    """Declare a command's output, so that `check_input` refuses it by whatever name it is read."""
    _output.set(path)


def check_input(path: str | os.PathLike[str]) -> None:
    """Refuse to read the file that the command is about to replace."""
    if (output := _output.get()) is None:
        return
    written, read = _expanded(output), _expanded(path)
    with suppress(OSError):  # one of them does not exist
        if written.is_file() and written.samefile(read):
            text = _("{path} is an input, and would be overwritten. Choose another name.")
            raise FitlineError(text, path=output)


def check_model_path(path: str | os.PathLike[str]) -> None:
    """Refuse to save a model over a file that holds anything else."""
    with suppress(OSError):  # writing will say what is wrong
        if (target := _expanded(path)).is_file():
            with target.open("rb") as file:
                start = file.read(256)
            if start and MODEL_MARK not in start:
                raise FitlineError(
                    _("{path} is not a model, so it is not replaced by one. Choose another name."),
                    path=path,
                )


def _expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises for an unknown user)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only when the block ends without an error."""
    target = _expanded(path)
    try:
        if target.exists() and not target.is_file():
            with target.open("wb") as stream:  # a pipe or device must not be replaced
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".fitline-{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FitlineError(
            _(
                "Cannot write {path}: {reason}. Choose a folder that exists, "
                "has free space and is yours to write in."
            ).format(path=path, reason=cause(error))
        ) from error
