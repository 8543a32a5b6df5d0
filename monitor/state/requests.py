"""Notes from an operator to the service, left in the store beside the checkpoints."""

import contextlib
import re
import secrets
from collections.abc import Iterable

from monitor.state.store import Store

_NAME = re.compile(r"accept-[0-9a-f]{16}\.request")


def request_accept(store: Store, model: str) -> None:
    store.create(f"accept-{secrets.token_hex(8)}.request", model.encode())


def read_requests(store: Store, names: Iterable[str]) -> dict[str, str]:
    """The model that each request among `names` is for."""
    requests = {}
    for name in filter(_NAME.fullmatch, names):
        with contextlib.suppress(FileNotFoundError):
            requests[name] = store.read(name).decode(errors="replace")
    return requests
