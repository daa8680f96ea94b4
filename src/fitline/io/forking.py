"""Polars' threads do not survive a fork, and work that is handed to them then waits for ever."""

import os
import sys
from functools import cache
from threading import Thread

from fitline.errors import FitlineError
from fitline.messages import _

PROBE_SECONDS = 2  # sorting two numbers takes longer only if the threads are gone
_IMPORTED_IN = os.getpid()


def check_not_forked() -> None:
    """Call before using Polars. A fork made before its first use does no harm, and passes."""
    if _is_forked() and _hangs(os.getpid()):
        raise FitlineError(
            _(
                "This process was forked from one that had already read a table, so reading here "
                "would hang. Start processes with spawn: multiprocessing.get_context('spawn')."
            )
        )


def _is_forked() -> bool:
    module = sys.modules.get("multiprocessing")
    by_module = module and module.parent_process() and module.get_start_method(True) == "fork"
    return bool(by_module) or os.getpid() != _IMPORTED_IN


@cache
def _hangs(_process: int) -> bool:
    import polars as pl

    probe = Thread(target=pl.Series([2, 1]).sort, daemon=True)
    probe.start()
    probe.join(PROBE_SECONDS)
    return probe.is_alive()
