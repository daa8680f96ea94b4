"""Reaching a Dask scheduler. Dask is imported only when it is asked for."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from fitline.data.threads import workers
from fitline.errors import FitlineError
from fitline.messages import _
from fitline.spelling import Option

CONNECT_SECONDS = 4  # a scheduler that is up answers at once
WORKER_SECONDS = 60  # its workers may still be starting


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A client for "local", for a scheduler's address or for a client; None for None."""
    if not isinstance(cluster, str):
        yield cluster
        return
    if cluster != "local" and ":" not in cluster:
        text = _(
            "{cluster} takes 'local' or a Dask scheduler's address, such as tcp://127.0.0.1:8786. "
            "For clustered standard errors, use {cure}."
        )
        raise FitlineError(text, cluster=Option("cluster"), cure=Option("cluster_by", cluster))
    try:
        from distributed import Client, KilledWorker, LocalCluster
    except ImportError as error:
        raise FitlineError(
            _("A cluster needs Dask. Install fitline's extra named 'dask'.")
        ) from error
    with ExitStack() as stack:
        address = cluster
        if cluster == "local":
            with _without_main():
                local = LocalCluster(
                    n_workers=workers(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            address = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(
                Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise FitlineError(
                _(
                    "No Dask scheduler with workers answers at {address}. Check the address, "
                    "such as tcp://127.0.0.1:8786, or use 'local' to start one here."
                ).format(address=address)
            ) from error
        try:
            yield client
        except KilledWorker as error:
            raise FitlineError(
                _(
                    "Workers kept dying on one part of the data. Give them more memory, or "
                    "smaller files."
                )
            ) from error


@contextmanager
def _without_main() -> Iterator[None]:
    """A new process runs the caller's script again, unless it is hidden. Workers don't need it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
