"""Work on the machine's cores, added up in a fixed order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from threading import Lock
from typing import Any, ClassVar, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
MAX_WORKERS = 8  # each holds a block of rows, so this bounds the memory
THREADED_CELLS = 2**18  # for fewer, starting threads costs more than it saves
SMALL_MATRIX = 500  # rows and columns, up to which BLAS gains little from threads
_alone = ContextVar("alone", default=False)


def add(first: Any, second: Any) -> Any:
    """`+`, where None is nothing and plain tuples add place by place."""
    if first is None or second is None:
        return second if first is None else first
    if type(first) is tuple:
        return tuple(add(a, b) for a, b in zip(first, second, strict=True))
    return first + second


@contextmanager
def without_threads() -> Iterator[None]:
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def workers() -> int:
    if _alone.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def in_threads(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The tasks' results in order, with only a few tasks held at a time."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2 or workers() == 1:
        yield from (task() for task in chain((first.pop(0) for _ in range(len(first))), tasks))
        return
    running: deque[Future[T]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(workers()) as pool:
        for task in chain((first.pop(0) for _ in range(2)), tasks):
            running.append(pool.submit(copy_context().run, task))
            if len(running) > workers():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class _Blas:
    """BLAS's thread count is global, so fits that overlap share one change and one undo."""

    lock: ClassVar[Lock] = Lock()
    users = 0
    limit: Any = None

    @classmethod
    @contextmanager
    def one_thread(cls) -> Iterator[None]:
        with cls.lock:
            if not cls.users:
                cls.limit = _controller("scipy.linalg" in sys.modules).limit(
                    limits=1, user_api="blas"
                )
            cls.users += 1
        try:
            yield
        finally:
            with cls.lock:
                cls.users -= 1
                if not cls.users:
                    cls.limit.restore_original_limits()


one_blas_thread = _Blas.one_thread


def blas_threads_for(count: int, width: int) -> AbstractContextManager[None]:
    """Limit BLAS's threads for the algebra between passes over `count` rows of `width` terms.

    BLAS's threads gain little on small matrices, and once woken they spin through the next pass.
    """
    between_threaded_passes = width <= SMALL_MATRIX and count * width >= THREADED_CELLS
    return one_blas_thread() if between_threaded_passes else nullcontext()


@cache
def _controller(_with_scipy: bool) -> Any:
    """The BLAS libraries. Finding them is slow, so it is repeated only once SciPy has its own."""
    return ThreadpoolController()
