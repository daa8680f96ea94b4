"""The command line. Each command is the `command` of the module that bears its name."""

import gc
import gettext
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from itertools import pairwise

import click

from fitline.errors import FitlineError, FitlineWarning, cause
from fitline.formatting import printable
from fitline.messages import CATALOGUES, LANGUAGES, _, current_language, language
from fitline.spelling import as_flag, spelling

COMMANDS = (
    *("fit", "predict", "inspect", "evaluate", "compare", "plot"),
    *("summary", "vcov", "test", "slopes", "anova", "side-by-side", "diagnose"),
    *("report", "value", "index", "screen", "ratios", "returns", "plan", "update", "serve"),
)
OBJECTS_BETWEEN_COLLECTIONS = 500_000
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # glibc's numbers for these settings
REUSED_BYTES = 2**24  # of freed memory, which the next batch of rows takes over
BLAS_SPIN = "20"  # OpenBLAS's idle threads spin for 2 to this power of cycles, and by default 28


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command


def main() -> None:
    _tune_allocator()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", BLAS_SPIN)
    if "serve" not in sys.argv:  # looking for cycles among the libraries' objects slows start-up
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # Ending by an exception removes drafts and copies of piped data on the way out.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    warnings.simplefilter("ignore", FitlineWarning)  # commands and pages show these themselves
    # Help is translated as its modules load, so the language must be known before parsing.
    with language(asked_language()), spelling(as_flag):
        os.environ["LANGUAGE"] = current_language()
        gettext.bindtextdomain("fitline", CATALOGUES)
        gettext.textdomain("fitline")  # Click's own messages
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        try:
            # fitline expands patterns itself. Click would expand those in formulas too.
            _group()(prog_name="fitline", windows_expand_args=False)
        except FitlineError as error:
            _fail(str(error))
        except MemoryError:
            _fail(_("There is not enough memory for this. Use fewer features or levels."))
        except OSError as error:
            # Without this, Python would try the unwritten output again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            _fail(f"{error.filename or _('Output')}: {cause(error)}.")
        finally:
            gc.freeze()  # or exiting spends a tenth of a second collecting the libraries' objects


def _group() -> click.Group:
    from fitline.cli.common import language_option

    @click.group(
        cls=_Commands,
        help=_("Linear regression for people who need an answer from a table."),
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    @click.version_option(package_name="fitline")
    @language_option
    def group() -> None: ...

    return group


def _tune_allocator() -> None:
    """Keep glibc from handing each batch's memory back, to be fetched again a page at a time."""
    if sys.platform == "linux":
        import ctypes
        import resource

        with suppress(AttributeError):  # another C library
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
            mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES)
            # Each thread's own heap reserves 64 MB, which `ulimit -v` counts as used.
            if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
                mallopt(M_ARENA_MAX, 1)


def asked_language() -> str | None:
    """The language that `--lang` names, before or after the command's name."""
    asked = [word.removeprefix("--lang=") for word in sys.argv if word.startswith("--lang=")]
    asked += [value for word, value in pairwise(sys.argv) if word == "--lang"]
    return next((code for code in asked if code in LANGUAGES), None)


def _fail(text: str) -> None:
    click.echo(_("Error: {message}").format(message=printable(text)), err=True)
    sys.exit(2)
