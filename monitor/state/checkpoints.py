"""Checkpoints for a running service: loaded once, then written in the background."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures
from typing import NamedTuple

from monitor.config import Config
from monitor.core.errors import MonitorError
from monitor.core.parts import Parts, SavedParts
from monitor.core.snapshot import Sample
from monitor.core.times import SECOND
from monitor.state.filenames import REPORTER, SHARDS, SUSPECT, manifest_numbers, model_of
from monitor.state.folder import allow_many_mappings
from monitor.state.history import History
from monitor.state.manifest import Damaged, Location, Manifest
from monitor.state.migrations import Role, migrate
from monitor.state.reading import check_sealed, read_parts
from monitor.state.store import explained, open_store, read_requests, shard_store
from monitor.state.write_plan import WritePlan, plan

log = logging.getLogger(__name__)

# A start waits this long for the check of sealed parts. What is left is checked while serving.
CHECK_SECONDS = 4.0
_HURRIED_RETRY_SECONDS = 1.0
_MOST_INTERVALS = 6


class _Written(NamedTuple):
    manifest: Manifest
    sealed: SavedParts  # those just written, as mapped arrays
    size: int
    seconds: float


class Checkpoints:
    """Call `load` once, then `begin` whenever `due` and `poll` often, all from one thread."""

    @classmethod
    @contextlib.contextmanager
    def open(cls, config: Config, shard: int | str | None = None) -> Iterator["Checkpoints"]:
        """Take ownership of the state, or of one shard's. On exit it waits for a running write."""
        root = open_store(config)
        store = root if shard is None else shard_store(root, shard)
        allow_many_mappings()
        with contextlib.ExitStack() as stack:
            with explained(store):
                stack.enter_context(
                    root.lock(shared=shard is not None or config.cluster is not None)
                )
                if shard is None and not config.cluster and root.child(SHARDS).children():
                    raise MonitorError(
                        f"the state in {root} is a cluster's; "
                        "set `cluster` again, or point `state` elsewhere"
                    )
                history = History(store)
                history.require_readable()
                if shard is not None or not store.locks:
                    history.claim()
            if shard is not None:  # its next owner is most likely another machine
                stack.callback(store.drop_copies)
            writer = stack.enter_context(futures.ThreadPoolExecutor(1, "checkpoint"))
            role: Role = (
                "process" if shard is None else "reporter" if shard == REPORTER else "shard"
            )
            checkpoints = cls(history, writer, config, role)
            stack.push(checkpoints._blame_damage)
            yield checkpoints

    @classmethod
    def inherit(cls, config: Config) -> SavedParts:
        """What a single process stored before `cluster` was set, checked in full."""
        root = open_store(config)
        with explained(root):
            if not manifest_numbers(root.names()):
                return {}
        with cls.open(config) as checkpoints:
            saved = checkpoints.load()
            checkpoints.poll(wait=True)
        root.drop_copies()
        return saved

    def __init__(
        self, history: History, writer: futures.Executor, config: Config, role: Role
    ) -> None:
        self._every_seconds = config.checkpoint.every / SECOND
        self._models = {model.name: model for model in config.models}
        self._role = role
        self._reusable: Mapping[str, Location] = {}  # stored parts that need no upgrade
        self.by_cpu_time = False  # see `due`
        self._began, self._began_cpu = time.monotonic(), time.process_time()
        self._history = history
        self._store = history.store
        self._writer = writer
        self._checking: futures.Future[None] | None = None
        self._writing: tuple[futures.Future[_Written], Parts] | None = None
        self._last: _Written | None = None
        self._problem: str | None = None
        self._failures = 0
        self._damaged = 0
        self._requests: dict[str, str] = {}  # as the writer last found them
        self._handled: set[str] = set()

    def load(self) -> SavedParts:
        """The newest intact checkpoint, upgraded. Raises MonitorError if all are damaged."""
        with explained(self._store):
            causes: list[Damaged] = []
            saved: SavedParts = {}
            for found in self._history.stored():
                try:
                    if isinstance(found, Damaged):
                        raise found
                    saved = self._read(found)
                except Damaged as damage:
                    causes.append(damage)
                    self._note(f"a checkpoint in {self._store} is damaged: {damage}")
                else:
                    saved, self._reusable = migrate(saved, found, self._role, self._models)
                    self._history.current = found
                    self._handled = set(found.handled)
                    break
            if causes and not self._history.current:
                raise MonitorError(self._refusal(causes))
            if current := self._history.current:
                level = logging.WARNING if causes else logging.INFO
                log.log(level, "resuming from checkpoint %d in %s", current.number, self._store)
            else:
                log.info("there is no checkpoint in %s yet", self._store)
            with contextlib.suppress(OSError):  # the first checkpoint will report it
                self._history.clear_debris()
            self._requests = read_requests(self._store, self._history.names)
        return saved

    @property
    def busy(self) -> bool:
        """Whether a write has begun that `poll` has not yet reported."""
        return self._writing is not None

    def due(self, hurry: bool = False) -> bool:
        """Whether to `begin` now. `hurry` skips the interval, but failed writes wait a second.

        With `by_cpu_time` the interval is one of work done, which is all that a crash can lose. A
        process that gets little of a core then spends no more of it on checkpoints than any other.
        """
        pause = self._every_seconds
        if hurry:
            pause = min(pause, _HURRIED_RETRY_SECONDS) if self._problem else 0
        elif self.by_cpu_time and time.process_time() - self._began_cpu < pause:
            pause *= _MOST_INTERVALS
        return not self.busy and time.monotonic() - self._began >= pause

    def hasten(self) -> None:
        """Make the next checkpoint due now."""
        self._began = -math.inf

    def begin(self, parts: Parts) -> None:
        """Read the parts that changed, and write them in the background. Not while `busy`."""
        assert not self.busy
        self._began, self._began_cpu = time.monotonic(), time.process_time()
        current, present = self._history.current, self._history.names
        sizes = {f: size for f, size in current.sizes.items() if f in present} if current else {}
        changes = plan(parts, self._reusable, sizes)
        self._handled.intersection_update(self._requests)
        self._writing = self._writer.submit(self._write, changes, sorted(self._handled)), parts

    def poll(self, wait: bool = False) -> bool | None:
        """True once a write has finished, False if it failed, and None when there is no news.

        Raises `Replaced` when another process owns the state, and MonitorError when what `load`
        gave turns out to be damaged.
        """
        self._report_check(wait)
        if not self._writing or not (wait or self._writing[0].done()):
            return None
        (write, parts), self._writing = self._writing, None
        try:
            written = write.result()
        except (OSError, Damaged) as error:
            self._report_check(wait=True)
            self._failures += 1
            cause = getattr(error, "strerror", None) or error
            problem = f"cannot write a checkpoint to {self._store}: {cause}"
            if problem != self._problem:
                log.error("%s; the last one stands, and the next will try again", problem)
            self._problem = problem
            return False
        if self._problem:
            log.info("checkpoints are being written again")
        self._last, self._problem = written._replace(sealed={}), None
        for name, part in written.sealed.items():
            if adopt := parts[name].adopt:
                adopt(part.record)
        return True

    def requests(self) -> list[str]:
        """The models named by new `monitor accept` requests, each given once. It does no I/O."""
        new = {name: model for name, model in self._requests.items() if name not in self._handled}
        self._handled.update(new)
        return list(new.values())

    def problems(self) -> list[str]:
        return [self._problem] if self._problem else []

    def require_saved(self) -> None:
        """For the end of a run, after its last checkpoint."""
        if self._problem:
            raise MonitorError(f"stopped without a last checkpoint: {self._problem}")

    def health(self) -> list[Sample]:
        values: dict[str, float] = {
            "checkpoint_failing": self._problem is not None,
            "checkpoint_failures_total": self._failures,
            "damaged_checkpoints_total": self._damaged,
        }
        if current := self._history.current:
            values["checkpoint_timestamp_seconds"] = current.written_at / SECOND
        if self._last:
            values["checkpoint_duration_seconds"] = self._last.seconds
            values["checkpoint_written_bytes"] = self._last.size
        return [Sample(f"monitor_{name}", {}, float(value)) for name, value in values.items()]

    def _read(self, manifest: Manifest, refetch: bool = True) -> SavedParts:
        entries = manifest.entries
        suspects = {n: e for n, e in entries.items() if e.file + SUSPECT in self._history.names}
        try:
            check_sealed(self._store, suspects)
            saved = read_parts(self._store, entries)
            checking = self._writer.submit(check_sealed, self._store, entries)
            with contextlib.suppress(futures.TimeoutError):
                checking.result(CHECK_SECONDS)
        except Damaged as damage:
            if not (refetch and self._store.drop_copies()):
                raise
            log.warning("%s; fetching the state again, in case only its copy is damaged", damage)
            return self._read(manifest, refetch=False)
        self._checking = checking
        return saved

    def _blame_damage(self, _: object, failure: BaseException | None, __: object) -> None:
        """Damage may cause a failure before the check has found it. Report the cause instead."""
        try:
            self._report_check(wait=True)
        except MonitorError:
            if isinstance(failure, Exception):
                raise

    def _report_check(self, wait: bool) -> None:
        if not self._checking or not (wait or self._checking.done()):
            return
        try:
            with explained(self._store):
                self._checking.result()
        except Damaged as damage:
            assert self._history.current
            with contextlib.suppress(OSError):
                self._store.create(self._history.current.entries[damage.part].file + SUSPECT, b"")
            raise MonitorError(
                f"the state loaded from {self._store} is damaged: {damage}. Numbers since the "
                "start may be wrong and none were saved; the next start passes over this checkpoint"
            ) from None

    def _write(self, changes: WritePlan, handled: Sequence[str]) -> _Written:
        """Runs on the writer's thread."""
        if self._checking:
            self._checking.result()  # never save numbers that were computed from damaged parts
        started = time.monotonic()
        history, previous = self._history, self._history.current
        manifest = history.commit(changes, handled)
        fresh = {n: e for n, e in manifest.entries.items() if n not in changes.kept}
        sealed = read_parts(self._store, {n: e for n, e in fresh.items() if e.sealed})
        history.current, self._reusable = manifest, manifest.entries
        try:
            if previous:
                self._check_retired(previous, manifest)
            history.sweep(keep=[manifest, previous] if previous else [manifest])
            self._store.delete(handled)
            self._requests = read_requests(self._store, history.names.difference(handled))
        except OSError as error:
            log.warning("cannot tidy %s after a checkpoint: %s", self._store, error)
        size = sum(entry.size for entry in fresh.values())
        return _Written(manifest, sealed, size, time.monotonic() - started)

    def _check_retired(self, previous: Manifest, manifest: Manifest) -> None:
        """Check sealed files before they are deleted, to report damage done while in use."""
        retired = {n: e for n, e in previous.entries.items() if e.file not in manifest.sizes}
        try:
            check_sealed(self._store, retired)
        except Damaged as damage:
            self._note(f"state in {self._store} was damaged in use, so joins may be off: {damage}")

    def _note(self, damage: str) -> None:
        self._damaged += 1
        log.error("%s", damage)

    def _refusal(self, causes: Sequence[Damaged]) -> str:
        model = model_of(causes[0].part)
        way_out = "move it away to start again from what Kafka still holds"
        if model is not None:
            way_out = (
                f"drop the state of model {model!r} with `monitor state -c FILE --reset MODEL`"
            )
        return (
            f"no checkpoint in {self._store} is usable: "
            f"{'; '.join(dict.fromkeys(map(str, causes)))}. Restore it from a backup, or {way_out}"
        )
