"""How much of a replay's input is not in its numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from monitor.config import ModelConfig
from monitor.core.errors import MonitorError
from monitor.core.events import FEEDBACK, PREDICTIONS, Decoded
from monitor.core.snapshot import ModelSnapshot, Sample
from monitor.join import Ledger

# The share of a stream's rows that is worth a notice. Some repeats are usual, and so are labels
# for predictions from before the file starts.
_MUCH = {"rejected": 0.02, "duplicate": 0.1, "unmatched": 0.25}
_CLASS_FIELDS = ("label", "prediction")


class LeftOut:
    """Pass the batches through `watch`, and the results through `noted`."""

    def __init__(self, model: ModelConfig, selected: bool = False) -> None:
        """If only some predictions are `selected`, the others' feedback is meant to meet none."""
        self._model, self._selected = model, selected
        self._rows: Counter[str] = Counter()  # by stream, without those filtered on purpose
        # By stream and field, for a model of two classes: those seen, and rows with another.
        self._classes: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._strangers: Counter[tuple[str, str]] = Counter()

    def watch(self, batches: Iterable[tuple[str, Decoded]]) -> Iterator[tuple[str, Decoded]]:
        for stream, batch in batches:
            self.add(stream, batch)
            yield stream, batch

    def add(self, stream: str, batch: Decoded) -> None:
        self._rows[stream] += len(batch.events) + sum(len(each.rows) for each in batch.rejects)
        for name in _CLASS_FIELDS if self._model.spec.has_positive_class else ():
            if len(column := batch.events.columns.get(name, ())):
                self._classes[stream, name] |= {int(np.min(column)), int(np.max(column))}
            for reason, detail, rows in batch.rejects:
                if reason == "unknown_class" and detail.startswith(f"`{name}`"):
                    self._strangers[stream, name] += len(rows)

    def merge(self, other: "LeftOut") -> None:
        self._rows += other._rows
        self._strangers += other._strangers
        for key, classes in other._classes.items():
            self._classes[key] |= classes

    def require_both_classes(self) -> None:
        """With labels of -1 and 1 only the positives are read, and every metric is meaningless."""
        for (stream, name), rows in self._strangers.items():
            defaulted = name == "label" and self._model.default_label is not None
            if len(self._classes[stream, name]) == 1 and not defaulted:
                raise MonitorError(
                    f"{rows:,} rows of {stream} have a `{name}` that is not a known class, and the "
                    "rest all have the same one. Name the negative and the positive class in the "
                    "model's settings, as in `classes: [-1, 1]`"
                )

    def noted(self, snapshot: ModelSnapshot, ledger: Ledger) -> ModelSnapshot:
        """The snapshot, starting with a series for each cause that left out much."""
        notices = []
        for stream, counts in ledger.counts.items():
            causes = {
                "rejected": counts["rejected"],
                "duplicate": counts["duplicate"] * (stream == PREDICTIONS),
                "unmatched": (counts["accepted"] - counts["matched"])
                * (stream == FEEDBACK and not self._selected),
            }
            for cause, rows in causes.items():
                if rows and (share := rows / self._rows[stream]) >= _MUCH[cause]:
                    labels = {"model": snapshot.name, "stream": stream, "cause": cause}
                    notices.append(Sample("monitor_left_out_ratio", labels, share))
        return replace(snapshot, samples=[*notices, *snapshot.samples]) if notices else snapshot
