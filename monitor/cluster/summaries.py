"""A shard's summaries on their way to the reporter: all of them once, then only what changes."""

import copy
import secrets

from monitor.cluster.envelopes import Envelope
from monitor.core.parts import Parts, SavedPart
from monitor.core.times import NEVER, SECOND, wall_clock

OLDEST_USED = 30 * SECOND
_SILENT_AFTER = 5 * SECOND  # a shard reports every second or two


class SummarySender:
    def __init__(self, shard: int) -> None:
        self._shard = shard
        self._sent: dict[str, str | None] = {}
        self._last: str | None = None

    def start_over(self) -> None:
        self._sent, self._last = {}, None

    @property
    def started(self) -> bool:
        return self._last is not None

    def envelope(self, parts: Parts, folders: tuple[str, ...] = ("",)) -> Envelope:
        """`parts` are all that these folders hold now. What was sent of other folders stands."""
        changed = {
            name: part
            for name, part in parts.items()
            if part.revision is None or part.revision != self._sent.get(name)
        }
        removed = [name for name in self._sent.keys() - parts.keys() if name.startswith(folders)]
        for name in removed:
            del self._sent[name]
        self._sent |= {name: part.revision for name, part in changed.items()}
        previous, self._last = self._last, secrets.token_hex(8)
        head = {
            "shard": self._shard,
            "sent_at": wall_clock(),
            "id": self._last,
            "follows": previous,
            "changed": {name: part.revision for name, part in changed.items()},
            "removed": removed,
        }
        return Envelope(head, [part.read() for part in changed.values()])


class SummaryReplica:
    """The reporter's copy of one shard's summaries."""

    def __init__(self) -> None:
        self.parts: dict[str, SavedPart] = {}
        self.sent_at = NEVER
        self.interval = 0  # between the last two envelopes of its owner
        self._last: str | None = None

    def silent(self, newest: int, now: int) -> bool:
        """Whether the shard counts as missing. A shard that is merely slow gets longer."""
        allowed = max(_SILENT_AFTER, 3 * self.interval)
        return newest - self.sent_at > allowed or now - self.sent_at > OLDEST_USED

    def apply(self, envelope: Envelope) -> bool:
        """False when the envelope builds on one that never came."""
        head = envelope.head
        if head["follows"] is None:
            self.parts = {}
        elif head["follows"] != self._last:
            return False
        for name in head["removed"]:
            del self.parts[name]
        for (name, revision), record in zip(head["changed"].items(), envelope.records, strict=True):
            # Copies, so that one lasting part does not hold on to the whole envelope.
            self.parts[name] = SavedPart(revision, copy.deepcopy(record))
        self.interval = head["sent_at"] - self.sent_at if head["follows"] else 0
        self._last, self.sent_at = head["id"], head["sent_at"]
        return True
