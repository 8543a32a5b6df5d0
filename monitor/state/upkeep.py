"""`monitor accept` and `monitor state --reset`, which change state from outside the service."""

import time

from monitor.config import Config
from monitor.config.base import unknown
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.times import SECOND, wall_clock
from monitor.state.filenames import REPORTER, manifest_numbers, model_of
from monitor.state.history import History
from monitor.state.manifest import newest_sound
from monitor.state.store import every_store, explained, open_store, request_accept, shard_store
from monitor.state.write_plan import WritePlan


def accept_model(config: Config, model: str) -> None:
    root = open_store(config)
    store = shard_store(root, REPORTER) if config.cluster else root
    with explained(store):
        # A relative `state` is another folder when the command is run from another place.
        if not manifest_numbers(store.names()):
            raise MonitorError(f"nothing is stored in {store}; is that where the monitor runs?")
        request_accept(store, model)


def reset_model(config: Config, model: str) -> bool:
    """Drop one model's parts without reading them, and say whether it had any."""
    root, *shards = every_store(config)
    with explained(root), root.lock(shared=False):
        histories = [History(store) for store in (root, *shards)]
        for history in histories:
            history.current = newest_sound(list(history.stored()))
        held = {model_of(part) for h in histories if h.current for part in h.current.entries}
        if model not in held:
            known = {*filter(None, held), *(configured.name for configured in config.models)}
            if model not in known:
                raise ConfigError(str(unknown("model", model, known)))
            return False
        if not root.locks:
            _require_stopped(histories, config.checkpoint.every)
        for history in histories:
            if current := history.current:
                kept = {n: entry for n, entry in current.entries.items() if model_of(n) != model}
                # Twice, so that the checkpoint to fall back on does not bring the model back.
                same = WritePlan(kept, []), current.handled, current.format
                history.sweep([history.commit(*same), history.commit(*same)])
    return True


def require_unused(config: Config) -> None:
    """Refuse to add to the state of a cluster, or of a service that may be running."""
    root, *shards = every_store(config)
    if shards:
        raise MonitorError(
            f"the state in {root} is a cluster's, which takes history only before its first start"
        )
    if not root.locks:
        with explained(root):
            history = History(root)
            history.current = newest_sound(list(history.stored()))
            if history.current:
                _require_stopped([history], config.checkpoint.every)


def _require_stopped(histories: list[History], every: int) -> None:
    """A bucket has no lock, so watch it until a running service would have written."""
    last = max(history.current.written_at for history in histories if history.current)
    deadline = min(last, wall_clock()) + 2 * every + 2 * SECOND
    while wall_clock() < deadline:
        time.sleep(0.5)
        for history in histories:
            if history.store.names() - history.names:
                raise MonitorError(
                    f"the state in {history.store} is in use by a running monitor; stop it first"
                )
