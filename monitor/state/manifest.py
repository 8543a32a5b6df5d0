"""A checkpoint's manifest: where each part is stored, and its checksum.

Every release starts it with two lines, the checksum of all that follows and the format's number,
so that any release can tell a newer format from damage.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import xxhash
import zstandard

from monitor.core.errors import MonitorError
from monitor.core.records import Chunk
from monitor.state.filenames import SEALED, manifest_name
from monitor.state.store import Store

FORMAT = 3


class Damaged(Exception):
    """Something stored is not as it was written."""

    def __init__(self, cause: str, part: str = "") -> None:
        super().__init__(cause)
        self.part = part


class Location(NamedTuple):
    file: str
    start: int
    size: int
    checksum: str
    revision: str | None

    @property
    def sealed(self) -> bool:
        return self.file.endswith(SEALED)


@dataclass(frozen=True, slots=True)
class Manifest:
    number: int
    owner: str  # random for each time the state is opened
    written_at: int
    entries: Mapping[str, Location]  # by part
    sizes: Mapping[str, int]  # of the files that hold them
    handled: Sequence[str] = ()  # requests whose effect is in these parts
    claim: bool = False  # holds no state; it takes the number that the last owner needs next
    format: int = FORMAT  # of the parts

    @property
    def files(self) -> set[str]:
        return {manifest_name(self.number), *self.sizes}

    def encode(self) -> bytes:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        del fields["format"]
        body = b"%d\n" % self.format + zstandard.compress(json.dumps(fields).encode(), 1)
        return checksum([body]).encode() + b"\n" + body


def read_manifest(store: Store, number: int) -> Manifest:
    name = manifest_name(number)
    try:
        expected, _, body = store.read(name).partition(b"\n")
    except FileNotFoundError:
        raise Damaged(f"{name} is missing") from None
    if checksum([body]).encode() != expected:
        raise Damaged(f"{name} does not match its checksum")
    version, _, compressed = body.partition(b"\n")
    if int(version) > FORMAT:
        raise MonitorError(
            f"the state in {store} has format {int(version)}, from a newer release; this one reads "
            f"up to format {FORMAT} and has changed nothing. Upgrade, or point `state` elsewhere"
        )
    fields = json.loads(zstandard.decompress(compressed))
    entries = {part: Location(*entry) for part, entry in fields["entries"].items()}
    return Manifest(**fields | {"number": number, "entries": entries, "format": int(version)})


def newest_sound(checkpoints: Iterable[Manifest | Damaged]) -> Manifest | None:
    """The first undamaged one of checkpoints that are listed newest first."""
    return next((found for found in checkpoints if isinstance(found, Manifest)), None)


def checksum(chunks: Iterable[Chunk]) -> str:
    digest = xxhash.xxh3_64()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
