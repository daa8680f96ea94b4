"""Results that are slow to work out, kept so that the next keystroke is answered at once."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, TypeVar

from fitline.messages import current_language
from fitline.web.upload import Upload

K = TypeVar("K")
T = TypeVar("T")
MAX_KEPT = 4  # results of one kind


class Keeper:
    """The base of what has a file, and keeps the results that were asked of it last."""

    upload: Upload | None

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def named(self) -> AbstractContextManager[None]:
        return self.upload.named() if self.upload else nullcontext()

    def kept(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """What `make(self, *arguments)` gives, by language, since it may hold sentences."""
        key = current_language(), arguments
        results: dict[Hashable, T] = dict(self._kept.get(make, {}))
        with self.named():
            results[key] = results.pop(key) if key in results else make(self, *arguments)
        self._kept[make] = newest(results, MAX_KEPT)
        return results[key]


def newest(items: dict[K, T], count: int) -> dict[K, T]:
    return dict(list(items.items())[-count:])
