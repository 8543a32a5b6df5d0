"""Every use of kafka-python's private parts. It changes single objects, never the library.

The library keeps the connections, security and wire format. This module lets the monitor send its
requests over them, learn why one failed, and read large responses without copying them.
"""

import functools
import socket
import ssl
import struct
import time
from collections.abc import Awaitable, Callable
from types import FunctionType
from typing import Any

import numpy as np
from kafka.errors import CorrelationIdError, KafkaConnectionError, KafkaProtocolError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.frame import KafkaBytes

_SMALL_BYTES = 1 << 16  # such a response is read into a buffer that is used again
_LONGEST_NAME = 255
_WAKE_BYTES = 1 << 20
_TLS_READ_AHEAD = 1 << 16  # more than the TLS layer can have buffered


class Connections(KafkaConnectionManager):  # type: ignore[misc]
    failure: Exception | None = None  # why the last attempt to bootstrap failed
    throttled_until = 0.0  # monotonic
    throttled_seconds = 0.0  # in all, during which some broker's quota held requests back

    def start(self, work: Awaitable[Any], done: Callable[[Any], None]) -> None:
        """Run `work` on the I/O thread, which then calls `done` with its result or exception."""
        self.call_soon(work).add_both(done)

    async def ask(self, request: Any, node: int) -> Any:
        """That broker's response. The request first waits out any throttling."""
        while node in self._conns and self._conns[node].paused:
            await self._net.sleep(0.02)
        response = await self.send(request, node)
        if seconds := (getattr(response, "throttle_time_ms", 0) or 0) / 1000:
            now = time.monotonic()
            self.throttled_seconds += max(now + seconds - max(self.throttled_until, now), 0)
            self.throttled_until = max(self.throttled_until, now + seconds)
        return response

    async def _build_transport(self, node: Any, timeout_at: float | None = None) -> Any:
        transport = await super()._build_transport(node, timeout_at)
        transport._sock_recv = _Receiver(transport).receive
        return transport

    async def _connect(self, node: Any, conn: Any, **options: Any) -> None:
        conn.close_future.add_errback(self._lost, node.node_id)
        await super()._connect(node, conn, **options)

    def _lost(self, node: str, error: Exception) -> None:
        """End the bootstrap once each address has failed. The library would retry in silence."""
        if not self.bootstrapped and not self.closed:
            self.failure = error
            failed = {node, *self._backoff}
            if all(broker.node_id in failed for broker in self.cluster.bootstrap_brokers()):
                self.close()


class Client(KafkaNetClient):  # type: ignore[misc]
    """For the `kafka_client` setting."""

    def __init__(self, **config: Any) -> None:
        selector = NetworkSelector(**config)
        self.connections = Connections(selector, **config)
        # The library takes this setting and does not pass it on.
        creating = "allow_auto_create_topics"
        self.connections.cluster.config[creating] = config.get(creating, False)
        super().__init__(selector, self.connections)


def connections_of(consumer: Any) -> Connections:
    connections: Connections = consumer._manager
    return connections


class _Frame:
    """A response as the library's parser reads it: the header in pieces, then all the rest."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._at = 0

    def read(self, size: int | None = None) -> bytes | memoryview:
        if size is None:
            return self._data[self._at :]
        self._at += size
        return bytes(self._data[self._at - size : self._at])


def _fetch_response(request: Any, data: memoryview) -> tuple[int, Any]:
    """As the library's parser gives it, but with records that are views of `data`."""
    kind, frame = request.get_response_class(), _Frame(data)
    try:
        if kind.parse_header(frame).correlation_id != request.correlation_id:
            raise CorrelationIdError("a fetch was answered out of turn")
        response, _ = _decoder(kind, request.request_api_version)(frame.read(), 0)
    except (ValueError, IndexError, struct.error):
        raise KafkaProtocolError("a fetch response could not be read") from None
    return request.correlation_id, response


@functools.cache
def _decoder(kind: Any, version: int) -> Callable[[Any, int], Any]:
    """A copy of the decoder that the library generates, in which `bytes` copies only names."""
    flexible = kind.flexible_version_q(version)
    decode = kind._struct.compiled_decode_from(version, flexible, flexible, kind[None])
    names = {"bytes": lambda view: view if len(view) > _LONGEST_NAME else bytes(view)}
    return FunctionType(decode.__code__, decode.__globals__ | names)


class _Receiver:
    """Reads each response straight into one buffer, instead of 4 KiB at a time."""

    def __init__(self, transport: Any) -> None:
        self._transport = transport
        self._buffer = self._small = memoryview(bytearray(_SMALL_BYTES))
        self._filled = 0
        self._size: int | None = None  # None while the four bytes that give it are read
        self._wake_bytes = 1

    def receive(self) -> tuple[list[Any], Exception | None]:
        parser = self._transport.get_protocol().parser
        parser.receive_bytes = list  # it will be given responses that are parsed already
        responses: list[Any] = []
        try:
            while True:
                self._read(parser, responses)
        except (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            self._wake_when_worthwhile()
            return responses, None
        except OSError as error:
            # A broker that refuses a login says why and then hangs up. The next read sees that.
            return responses, None if responses else KafkaConnectionError(error)
        except KafkaProtocolError as error:
            return responses, error

    def _read(self, parser: Any, responses: list[Any]) -> None:
        wanted = self._buffer[: 4 if self._size is None else self._size]
        while self._filled < len(wanted):
            count = self._transport._sock.recv_into(wanted[self._filled :])
            if not count:
                raise ConnectionResetError("the broker closed the connection")
            self._filled += count
        self._filled = 0
        if self._size is None:
            self._size = int.from_bytes(wanted, "big", signed=True)
            parser._validate_frame_size(self._size)
            if self._size > len(self._buffer):
                self._buffer = np.empty(self._size, np.uint8).data
        else:
            self._size, self._buffer = None, self._small
            asked = parser.in_flight_requests
            fetched = asked and asked[0].request_api_key == FetchRequest.API_KEY
            if fetched and len(wanted) > _SMALL_BYTES:
                responses.append(_fetch_response(asked.popleft(), wanted))
            else:
                responses.append(parser._process_response(KafkaBytes(wanted)))

    def _wake_when_worthwhile(self) -> None:
        """Let the OS gather a large response first. A wake-up costs as much as 1,000 records."""
        missing = (self._size or 0) - self._filled - _TLS_READ_AHEAD
        wake_bytes = max(1, min(missing, _WAKE_BYTES))
        if wake_bytes != self._wake_bytes:
            self._wake_bytes = wake_bytes
            self._transport._sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, wake_bytes)
