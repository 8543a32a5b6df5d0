"""The numbered checkpoints in one store, and the steps that add the next. Every call blocks.

A manifest can be created only once, and an owner always writes the next number. A new owner fences
the old one by taking that number. An owner deletes only files numbered up to its own last
checkpoint, so it never deletes its successor's.
"""

import contextlib
import secrets
from collections.abc import Iterable, Iterator, Sequence

from monitor.core.errors import MonitorError
from monitor.core.parts import SavedParts
from monitor.core.records import Chunk, encode_record
from monitor.core.times import wall_clock
from monitor.state.filenames import SUSPECT, data_name, manifest_name, manifest_numbers, numbered
from monitor.state.manifest import FORMAT, Damaged, Location, Manifest, checksum, read_manifest
from monitor.state.store import Store
from monitor.state.write_plan import WritePlan


class Replaced(MonitorError):
    """Another process owns this state now."""


class History:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.names = store.names()  # as last listed
        self.current: Manifest | None = None  # the checkpoint that the next one builds on
        self._owner = secrets.token_hex(8)
        self._number = max(manifest_numbers(self.names), default=0)

    def stored(self) -> Iterator[Manifest | Damaged]:
        """The checkpoints, newest first. One in a newer format raises."""
        for number in manifest_numbers(self.names):
            if number <= self._number:
                try:
                    if not (manifest := read_manifest(self.store, number)).claim:
                        yield manifest
                except Damaged as damage:
                    yield damage

    def require_readable(self) -> None:
        """Refuse, before anything is written, state that this release cannot take over."""
        next(self.stored(), None)
        if not self._number and max(numbered(self.names).values(), default=0) > 1:
            raise MonitorError(
                f"the state in {self.store} has data but its .checkpoint files are gone; "
                "restore them from a backup, or delete the rest to start again from Kafka"
            )

    def claim(self) -> None:
        """Fence the last owner, which may still be running."""
        while True:
            number = self._number + 1
            claim = Manifest(number, self._owner, wall_clock(), {}, {}, claim=True)
            try:
                self._create(claim)
            except OSError:
                if self._newest() < number:  # otherwise another process took the number first
                    raise
            else:
                if self._newest() == number:
                    break
            self._number = max(manifest_numbers(self.names))
        self._number = number
        with contextlib.suppress(FileExistsError):
            self.store.create(manifest_name(number), claim.encode())
            raise MonitorError(
                f"the server of {self.store} ignores If-None-Match, so it cannot keep two "
                "monitors from overwriting each other's state; use a newer version of it"
            )

    def commit(self, plan: WritePlan, handled: Sequence[str], format: int = FORMAT) -> Manifest:
        """Steps 1 to 4. When this returns the checkpoint is durable and the newest."""
        # 1. Make sure that nobody has taken over.
        self._require_ownership()
        number = self._number + 1
        entries = dict(plan.kept)
        stored_sizes = self.current.sizes if self.current else {}
        sizes = {entry.file: stored_sizes[entry.file] for entry in entries.values()}
        new = {data_name(number, kind): parts for kind, parts in plan.files}
        manifest = Manifest(
            number, self._owner, wall_clock(), entries, sizes, handled, format=format
        )
        published = False
        try:
            # 2. Write the changed parts to new files.
            for file, parts in new.items():
                self.store.write(file, _lay_out(file, parts, entries, sizes))
            # 3. Create the manifest. This is the moment of the commit.
            published = True
            self._create(manifest)
        except OSError:
            with contextlib.suppress(OSError):
                if not published or not self._holds(number):
                    self.store.delete(new)
            self._require_ownership()
            raise
        self._number = number
        # 4. Check again: a successor may have taken this number and already deleted its claim.
        self._require_ownership()
        return manifest

    def sweep(self, keep: Iterable[Manifest]) -> None:
        """Step 5. Delete the other checkpoints, and files that only they need."""
        self._delete_up_to(self._number, {file for manifest in keep for file in manifest.files})

    def clear_debris(self) -> None:
        """Delete what a crash left half written, which may be what fills the disk."""
        needed = {manifest_name(number) for number in manifest_numbers(self.names)}
        for manifest in self.stored():
            if isinstance(manifest, Damaged):
                return
            needed |= manifest.files
        self._delete_up_to(self._number + 1, needed)

    def _delete_up_to(self, last: int, needed: set[str]) -> None:
        doomed = {
            name
            for name, number in numbered(self.names).items()
            if number <= last and name.removesuffix(SUSPECT) not in needed
        }
        # Manifests go first, so that a crash leaves none without its files.
        manifests = doomed.intersection(map(manifest_name, manifest_numbers(doomed)))
        self.store.delete([*manifests, *(doomed - manifests)])
        self.names = self.names - doomed
        self.store.drop_copies(keep=self.names)

    def _create(self, manifest: Manifest) -> None:
        try:
            self.store.create(manifest_name(manifest.number), manifest.encode())
        except FileExistsError:
            # A client that retries after a lost reply collides with its own first attempt.
            if self.store.read(manifest_name(manifest.number)) != manifest.encode():
                raise

    def _newest(self) -> int:
        self.names = self.store.names()
        return max(manifest_numbers(self.names), default=0)

    def _holds(self, number: int) -> bool:
        try:
            return read_manifest(self.store, number).owner == self._owner
        except Damaged:
            return False

    def _require_ownership(self) -> None:
        if (newest := self._newest()) > self._number:
            if not self._holds(newest):
                raise Replaced(
                    f"another monitor has taken over the state in {self.store}; "
                    "give each its own `state`, or set `cluster` to share the work"
                )
            self._number = newest  # a write that seemed to fail did arrive


def _lay_out(
    file: str, parts: SavedParts, entries: dict[str, Location], sizes: dict[str, int]
) -> Iterator[Chunk]:
    """The file's content, noting in `entries` and `sizes` where each part goes."""
    start = 0
    for name, part in parts.items():
        chunks = encode_record(part.record)
        size = sum(map(len, chunks))
        entries[name] = Location(file, start, size, checksum(chunks), part.revision)
        start += size
        yield from chunks
    sizes[file] = start
