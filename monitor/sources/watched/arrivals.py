"""Finds the files that are new, whole and sound, and adds them to the journal."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from monitor.core.errors import MonitorError
from monitor.core.tables import Wanted
from monitor.core.times import DAY, MINUTE, SECOND, wall_clock
from monitor.sources.watched.copies import Copy, alike
from monitor.sources.watched.journal import Entry, Journal
from monitor.sources.watched.places import Listed, Place, files_in
from monitor.sources.watched.rows import unreadable_lines

log = logging.getLogger(__name__)

QUIET_SECONDS = 5.0  # a file in a folder is taken once it has not changed for this long
UNFINISHED_LINE_WAIT = 10 * MINUTE
_REMEMBERED = 30 * DAY  # after it was taken, a file that is gone
_ROUND_SECONDS = 2.0


class Arrivals:
    def __init__(self, place: Place, journal: Journal, wanted: Wanted, longest: int) -> None:
        self.counts: Counter[str] = Counter()  # of files, by outcome
        self.bad: set[Listed] = set()  # tried again when they change, and at each start
        self._place, self._journal = place, journal
        self._wanted, self._longest = wanted, longest
        self._due: dict[
            Listed, float
        ] = {}  # when each new file will have been quiet for long enough
        self._started_at = time.monotonic()

    def take(self) -> bool:
        """Add some files, and say whether that was all of them. Blocks, and raises OSError."""
        self._journal.refresh()
        files, now = files_in(self._place), time.monotonic()
        self.bad &= set(files)
        entries = list(self._journal.entries)
        known = {entry[:2] for entry in entries}
        quiet = 0 if self._place.atomic else QUIET_SECONDS
        new = (file for file in files if file[:2] not in known and file not in self.bad)
        self._due = {file: self._due.get(file, now + quiet) for file in new}
        ready = [file for file, due in self._due.items() if due <= now]
        # What is there at the start is history, which the watermark has to wait for.
        complete = len(ready) == len(self._due) or now > self._started_at + 2 * quiet
        for file in ready:
            if time.monotonic() > now + _ROUND_SECONDS:
                complete = False
                break
            if entry := self._try(file, entries):
                entries.append(entry)
        if added := entries[len(self._journal.entries) :]:
            present, oldest = {file[:2] for file in files}, wall_clock() - _REMEMBERED
            self._journal.replace([e for e in entries if e[:2] in present or e.taken_at > oldest])
            if self._journal.entries[-1][:6] != added[-1][:6]:  # another process was first
                return False
            self.counts.update("duplicate" if e.known == e.counts else "read" for e in added)
        return complete

    def _try(self, file: Listed, earlier: Sequence[Entry]) -> Entry | None:
        try:
            with Copy.of(self._place, file.name, file.size + 1) as copy:
                if copy.size != file.size or self._unfinished(file, copy):
                    return None
                return self._entry(file, copy, earlier)
        except FileNotFoundError:
            return None
        except (MonitorError, PermissionError) as error:
            log.error("%s; the file is set aside until it changes", error)
            self.bad.add(file)
            self.counts["bad"] += 1
            return None

    def _unfinished(self, file: Listed, copy: Copy) -> bool:
        """A writer that stalls nearly always does so inside a line, where a value may be cut."""
        left = (min(file.modified_at, wall_clock()) + UNFINISHED_LINE_WAIT - wall_clock()) / SECOND
        if self._place.atomic or left <= 0 or not copy.ends_inside_a_line():
            return False
        log.warning(
            "%s/%s does not end in a line break; it is read in %.0f s, unless it grows",
            *(self._place.root, file.name, left),
        )
        self._due[file] = time.monotonic() + left
        return True

    def _entry(self, file: Listed, copy: Copy, earlier: Sequence[Entry]) -> Entry:
        digest = copy.digest(file.size)
        if same := next(alike(file.name, digest, earlier, self._wanted), None):
            log.info("%s/%s repeats %s, so it adds nothing", self._place.root, file.name, same.name)
            counts = known = same.counts
        else:
            counts, known = [0, 0], [0, 0]
            for batch in copy.batches(self._wanted, self._longest):
                counts = [counts[0] + len(batch.rows), counts[1] + unreadable_lines(batch)]
            last = next((entry for entry in reversed(earlier) if entry.name == file.name), None)
            if last and last.size < file.size and copy.digest(last.size) == last.digest:
                known = list(map(min, last.counts, counts))  # it has grown
        now, start = wall_clock(), earlier[-1].end if earlier else 0
        return Entry(*file[:3], digest, min(file.modified_at, now), now, counts, known, start)
