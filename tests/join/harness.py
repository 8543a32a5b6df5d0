"""Drives a Join with events written as dicts, and nets out the facts that it emits."""

from collections import Counter, defaultdict

import numpy as np
import xxhash

from monitor.config import parse_model
from monitor.core.columns import Categories, Lists, Probabilities, SparseProbabilities
from monitor.core.events import Events
from monitor.core.parts import freeze
from monitor.core.times import SECOND
from monitor.join import Join

START = 1_700_000_000 * SECOND
_DTYPES = {"event_id": np.uint64, "items": np.uint64, "judged": np.uint64, "relevance": float}


def at(seconds):
    return START + round(seconds * SECOND)


def _column(name, values):
    if isinstance(values[0], str):
        names = list(dict.fromkeys(values))
        return Categories(np.array([names.index(value) for value in values], np.int32), names)
    if isinstance(values[0], list):
        flat = np.array([item for row in values for item in row], _DTYPES[name])
        return Lists.from_lengths(np.array([len(row) for row in values]), flat)
    if isinstance(values[0], dict):
        names = list(dict.fromkeys(key for row in values for key in row))
        rows = [[row.get(key, 0.0) if row else np.nan for key in names] for row in values]
        return Probabilities(np.array(rows), names)
    return np.array(values, _DTYPES.get(name))


def events(rows):
    digests = b"".join(xxhash.xxh128_digest(str(row["id"]).encode()) for row in rows)
    return Events(
        np.frombuffer(digests, np.uint64).reshape(-1, 2),
        np.array([at(row["time"]) for row in rows]),
        {n: _column(n, [row[n] for row in rows]) for n in rows[0] if n not in ("id", "time")},
        np.arange(len(rows)),
    )


def _cell(column, row):
    if isinstance(column, Categories):
        return column.names[column.codes[row]]
    if isinstance(column, Lists):
        return tuple(column.values[column.offsets[row] : column.offsets[row + 1]].tolist())
    if isinstance(column, Probabilities | SparseProbabilities):
        return tuple(
            (n, p) for n, p in zip(column.names, column.dense()[row], strict=True) if p > 0
        )
    return column[row].item()


class Harness:
    def __init__(self, **settings):
        self.settings = {"name": "m", "task": "regression", "feedback": {}, **settings}
        self.retired = []
        self.net = defaultdict(Counter)
        self._earlier_counts = defaultdict(Counter)
        self._start()

    def _start(self):
        self.join = Join(parse_model(self.settings), self._count, self._retire)

    def _retire(self, column, name):
        self.retired.append((column, name))

    def _count(self, kind, changes):
        for row in range(len(changes)):
            cells = {name: _cell(column, row) for name, column in changes.columns.items()}
            cells["at"] = (changes.times[row] - START) / SECOND
            self.net[kind][tuple(sorted(cells.items()))] += int(changes.signs[row])

    def add(self, stream, *rows):
        return self.join.add(stream, events(rows))

    def advance(self, seconds, keep=10**6):
        self.join.advance(at(seconds), keep * SECOND)

    def spill(self):
        for run in self.join.held.runs():
            run.spilled = True
        for part in self.join.parts().values():
            if part.adopt:
                part.adopt(part.read())

    def restart(self, **changed):
        saved = freeze(self.join.parts())
        for stream, counts in self.join.held.ledger.counts.items():
            self._earlier_counts[stream].update(counts)
        self.settings |= changed
        self._start()
        self.join.restore(saved)

    def changes(self, kind, *names):
        """The chosen columns of what is counted now, sorted."""
        assert min(self.net[kind].values(), default=0) >= 0, "took back what was never counted"
        return sorted(tuple(dict(row)[n] for n in names) for row in self.net[kind].elements())

    def ledger(self, stream):
        ledger = self.join.held.ledger
        counts = Counter(waiting=ledger.waiting[stream])
        counts.update(self._earlier_counts[stream])
        counts.update(ledger.counts[stream])
        assert counts["accepted"] == counts["matched"] + counts["waiting"] + counts["expired"]
        return {what: count for what, count in counts.items() if count}
