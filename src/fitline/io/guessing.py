"""Starting a job again when a large table turns out to differ from its first rows.

A table too large to hold is first read as its opening rows suggest. Its first full pass draws a
sample from all the rows and settles the columns again. If that changes anything, the pass raises
`WrongGuess`, and the job runs once more. So a clean file is read no more often than it must be:
parsing is half the work of a fit, and drawing the sample first would do it twice.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from fitline.errors import FitlineError
from fitline.io.streams import collected

if TYPE_CHECKING:
    from fitline.io.table import Table

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(eq=False)
class WrongGuess(Exception):
    """The table `guessed` should have been read as `settled` is."""

    guessed: "Table"
    settled: "Table"


@dataclass
class _Attempts:
    """The tables that one job has opened, and those that earlier attempts at it settled."""

    opened: list["Table"] = field(default_factory=list)  # by this attempt, in order
    settled: dict[int, "Table"] = field(default_factory=dict)  # by index in `opened`

    def attempt(self, run: Callable[[], T]) -> T:
        try:
            result = run()
        except FitlineError:
            for table in self.opened:  # the guess may be what failed
                if table.was_read:
                    table.check()
            raise
        for table in self.opened:
            table.check()
        return result


_job: ContextVar[_Attempts | None] = ContextVar("job", default=None)


def checks_guesses(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function that opens tables run again for each one that was guessed wrongly.

    A stream among its arguments is collected first, since it may not come a second time.
    """

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> T:
        arguments = tuple(map(collected, arguments))
        keywords = {name: collected(value) for name, value in keywords.items()}
        if _job.get():  # the outer job starts again, if any has to
            return function(*arguments, **keywords)
        job = _Attempts()
        token = _job.set(job)
        try:
            while True:
                try:
                    return job.attempt(lambda: function(*arguments, **keywords))
                except WrongGuess as wrong:
                    job.settled[job.opened.index(wrong.guessed)] = wrong.settled
                    job.opened.clear()
        finally:
            for table in job.opened:
                table.is_guess, table.sampler = False, None
            _job.reset(token)

    return checked


def opened_for_job(guess: Callable[[], "Table"]) -> "Table":
    """The table that `guess` opens, or the settled one if an earlier attempt found it wrong."""
    job = _job.get()
    if job is None:
        return guess()
    table = job.settled.get(len(job.opened)) or guess()
    if table not in job.opened:
        table.guess()
    job.opened.append(table)
    return table
