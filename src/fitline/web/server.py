"""Listening, and running the application until it is stopped."""

import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI

from fitline.errors import FitlineError, cause
from fitline.messages import _

LONGEST_HEAD = 2**21  # bytes of a request's address and headers; an address holds what is typed


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise FitlineError(
            _("Cannot listen on {host}, port {port}: {reason}. Choose another with --port.").format(
                host=host, port=port, reason=cause(error).partition(" (")[0]
            )
        ) from error
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket, token: str | None = None) -> str:
    host, port, *_rest = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    query = f"?{urlencode({'token': token})}" if token else ""
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"


def run(app: FastAPI, listener: socket.socket, page: str | None) -> None:
    """Serve until a signal comes, with `page` opened in a browser."""
    # No access log: an address may hold the token.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=2,
        h11_max_incomplete_event_size=LONGEST_HEAD,
    )
    server = uvicorn.Server(config)
    if hasattr(signal, "SIGHUP"):  # closing the terminal must remove the uploads too
        signal.signal(signal.SIGHUP, server.handle_exit)
    sys.setswitchinterval(0.0005)  # a request waits this long for each turn while a fit runs
    if page:
        threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([listener])
