"""Copies rejected messages to a topic, with why and where they were rejected."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from threading import Condition, Thread
from typing import Any, NamedTuple

import numpy as np
from kafka.errors import KafkaError, KafkaTimeoutError

from monitor.core.errors import MonitorError
from monitor.core.events import Rejects
from monitor.core.messages import FILES, Messages
from monitor.core.snapshot import Sample
from monitor.sources.kafka import clients
from monitor.sources.kafka.wire import headers_of

log = logging.getLogger(__name__)

QUEUE_BYTES = 64 << 20
PATIENCE_SECONDS = 2.0
_LETTER_BYTES = 1024  # about what one takes beyond its key, value and headers
_LETTERS_A_ROUND = 2000
_BATCH_BYTES = 1 << 18
_PRODUCER = {
    "enable_idempotence": False,  # with it, one refused letter fails those that follow
    "max_block_ms": 2000,
    "linger_ms": 20,
    "batch_size": _BATCH_BYTES,
    "max_request_size": QUEUE_BYTES,
}


class _Letter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]
    size: int


class DeadLetters:
    """Writes from its own thread. A letter that cannot be written is counted and logged."""

    def __init__(self, settings: clients.Settings, topic: str) -> None:
        self._settings = settings
        self._topic = topic
        self._producer: Any = None
        self._changed = Condition()
        self._queue: deque[_Letter] = deque()
        self._unsettled_bytes = 0
        self._failures = 0
        self._failing = ""
        self._closed = False
        Thread(target=self._write_until_closed, daemon=True).start()

    def send(self, messages: Messages, rejects: Sequence[Rejects], model: str, stream: str) -> None:
        """Queue one letter for each message with a rejected event, under its first cause.

        A full queue blocks briefly, or drops the letters while writes are failing.
        """
        if not rejects or messages.topic.startswith(FILES):
            return
        causes = np.repeat(np.arange(len(rejects)), [len(reject.rows) for reject in rejects])
        every_row = np.concatenate([reject.rows for reject in rejects])
        rows, firsts, counts = np.unique(every_row, return_index=True, return_counts=True)
        for done, (row, cause, count) in enumerate(zip(rows, causes[firsts], counts, strict=True)):
            notes = {"reason": rejects[cause].reason, "detail": rejects[cause].detail}
            notes |= {"rejected": str(count), "model": model, "stream": stream}
            with self._changed:
                if not self._changed.wait_for(self._has_room_or_fails, PATIENCE_SECONDS):
                    self._fail(0, "the broker is too slow")
                if self._unsettled_bytes >= QUEUE_BYTES:
                    self._failures += len(rows) - done
                    return
                self._queue.append(letter := _letter(messages, row, notes))
                self._unsettled_bytes += letter.size
                self._changed.notify_all()

    def flush(self) -> None:
        """Wait briefly for what was sent to be stored, unless writing is failing."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._unsettled_bytes or self._failing, PATIENCE_SECONDS
            )

    def health(self) -> list[Sample]:
        return [Sample("monitor_dead_letter_failures_total", {}, self._failures)]

    def close(self) -> None:
        self.flush()
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            if self._unsettled_bytes:
                log.warning("stopping with dead letters that are not written yet")

    def _has_room_or_fails(self) -> bool:
        return self._unsettled_bytes < QUEUE_BYTES or bool(self._failing)

    def _fail(self, count: int, cause: str) -> None:
        self._failures += count
        if cause != self._failing:
            log.error("dead letters cannot be written to topic %s: %s", self._topic, cause)
        self._failing = cause

    def _write_until_closed(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if self._closed:
                    break
                count = min(len(self._queue), _LETTERS_A_ROUND)
                letters = [self._queue.popleft() for _ in range(count)]
            causes = self._write(letters)
            with self._changed:
                if causes:
                    self._fail(len(causes), causes[0])
                else:
                    self._failing = ""
                self._unsettled_bytes -= sum(letter.size for letter in letters)
                self._changed.notify_all()
            if len(causes) == len(letters):
                time.sleep(0.5)
        if self._producer:
            with suppress(KafkaError):
                self._producer.close(timeout=0)

    def _write(self, letters: list[_Letter]) -> list[str]:
        """Returns a cause for each letter that was not stored."""
        sent, causes = [], []
        try:
            self._producer = self._producer or clients.producer(self._settings, **_PRODUCER)
            for key, value, headers, size in letters:
                sent.append(self._producer.send(self._topic, value, key, headers))
                if size > _BATCH_BYTES:  # if the topic refuses it, no other letter goes with it
                    self._producer.flush()
        except MonitorError as error:
            causes = [str(error)]
        except KafkaTimeoutError:
            causes = ["it does not exist, or Kafka does not answer"]
        except KafkaError as error:
            causes = [type(error).__name__]
        causes *= len(letters) - len(sent)
        if sent:
            self._producer.flush()
        return causes + [type(future.exception).__name__ for future in sent if future.failed()]


def _letter(messages: Messages, row: int, notes: dict[str, str]) -> _Letter:
    spans = messages.keys[row], messages.values[row], messages.headers[row]
    key, value, original = (
        messages.buffer[start : start + length] if length >= 0 else None for start, length in spans
    )
    place = {
        "topic": messages.topic,
        "partition": messages.partitions[row],
        "offset": messages.offsets[row],
    }
    # The library writes neither a null header nor a record with no key and no value.
    headers = [
        (name.decode(errors="replace"), content or b"")
        for name, content in (headers_of(original) if original is not None else ())
    ]
    headers += [(f"monitor.{name}", str(note).encode()) for name, note in (notes | place).items()]
    return _Letter(
        None if key is None else key.tobytes(),
        value.tobytes() if value is not None else b"" if key is None else None,
        headers,
        _LETTER_BYTES + sum(int(length) for _, length in spans),
    )
