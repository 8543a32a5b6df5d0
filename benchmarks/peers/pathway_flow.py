"""Pathway, with the JSON, the join and the histograms all inside its Rust engine.

It leaves out log loss, which would need a call into Python for each pair.
"""

from collections import defaultdict
from typing import Any

import pathway as pw

from benchmarks.peers.histograms import BINS, answers, new_cell
from benchmarks.peers.job import finish, librdkafka, start

job = start()
cells: dict[str, Any] = defaultdict(lambda: defaultdict(new_cell))
pairs = 0


def read(stream: str, **columns: type) -> Any:
    return pw.io.kafka.read(
        librdkafka(job),
        job.topics[stream],
        schema=pw.schema_from_types(event=str, **columns),
        format="json",
        json_field_paths={"event": "/id"},  # Pathway keeps the name `id` for itself
        autocommit_duration_ms=5000,
    )


def record(key: object, row: dict[str, Any], time: int, is_addition: bool) -> None:
    global pairs
    sign = 1 if is_addition else -1
    cell = cells[row["version"]][row["country"]]
    cell[row["place"]] += sign * row["count"]
    pairs += sign * row["count"]


def stop_when_done(time: int) -> None:
    if pairs == job.pairs:
        finish(answers(cells))


predictions = read("predictions", version=str, country=str, score=float)
feedback = read("feedback", label=int)
joined = predictions.join(feedback, pw.left.event == pw.right.event).select(
    pw.left.version,
    pw.left.country,
    place=2 * pw.cast(int, pw.left.score * BINS) + pw.right.label,
)
counts = joined.groupby(pw.this.version, pw.this.country, pw.this.place).reduce(
    pw.this.version, pw.this.country, pw.this.place, count=pw.reducers.count()
)
pw.io.subscribe(counts, record, on_time_end=stop_when_done)
pw.run(monitoring_level=pw.MonitoringLevel.NONE)
