"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fitline.errors import FitlineError, cause
from fitline.messages import _


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only when the block ends without an error."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as stream:  # a pipe or device must not be replaced
                yield stream
            return
        target = Path(path).resolve()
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
