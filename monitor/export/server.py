"""The HTTP server. It runs on its own thread and reads only finished snapshots."""

import asyncio
import contextlib
import logging
import os
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from monitor.config.http import HttpConfig
from monitor.config.service import Address
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.snapshot import Snapshot
from monitor.export.routes import application

# Well under the usual limit of 1,024 open files, which checkpoints and Kafka share.
MOST_CONNECTIONS = 256
_IDLE_SECONDS = 120  # longer than the usual scrape intervals


class _Listener(socket.socket):
    """Drops the oldest connection at the limit, so that stalled clients cannot lock others out."""

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._clients: list[socket.socket] = []

    def accept(self) -> tuple[socket.socket, Any]:
        client, address = super().accept()
        self._clients = [*(other for other in self._clients if other.fileno() >= 0), client]
        if len(self._clients) > MOST_CONNECTIONS:
            with contextlib.suppress(OSError):  # it may just have left
                self._clients.pop(0).shutdown(socket.SHUT_RDWR)
        return client, address


def _bind(listen: Address) -> _Listener:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        return _Listener(socket.create_server(tuple(listen), family=family))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise MonitorError(f"cannot listen on {listen}: {cause}; change `listen`") from None


def _tls(http: HttpConfig) -> ssl.SSLContext | None:
    if http.certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # With no password given, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(http.certificate, http.key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (http.certificate, http.key) if path)
        raise ConfigError(
            f"http: cannot load a PEM certificate and its unencrypted key from {files}: "
            f"{error.strerror}"
        ) from None
    return context


async def _serve_until(
    stop: Future[None], app: web.Application, listener: _Listener, tls: ssl.SSLContext | None
) -> None:
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        keepalive_timeout=_IDLE_SECONDS,
        shutdown_timeout=0.2,
    )
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls).start()
    await asyncio.wrap_future(stop)
    await runner.cleanup()


@contextlib.contextmanager
def serve(listen: Address, http: HttpConfig, latest: Callable[[], Snapshot]) -> Iterator[Address]:
    """Serve until the block ends, and give the bound address. `latest` must not block."""
    tls = _tls(http)
    app = application(latest, http.token.get_secret_value() if http.token else None)
    stop: Future[None] = Future()
    with _bind(listen) as listener:  # clients queue on it until the thread is ready
        serving = _serve_until(stop, app, listener, tls)
        thread = threading.Thread(target=asyncio.run, args=[serving], name="http", daemon=True)
        thread.start()
        try:
            yield Address(*listener.getsockname()[:2])
        finally:
            stop.set_result(None)
            thread.join()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Keep malformed requests out of the log, which would quote their headers and token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
