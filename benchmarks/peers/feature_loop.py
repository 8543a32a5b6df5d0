"""The inline loop, which also keeps a NumPy histogram of each feature, or counts of its texts."""

import struct
from collections import Counter
from itertools import starmap
from operator import attrgetter, itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from benchmarks.peers.consumers import batches
from benchmarks.peers.histograms import HistogramJoin, answers
from benchmarks.peers.job import decoders, finish, start

_BINS, _BINS_A_UNIT = 64, 4  # fixed edges are the cheapest, though they need the range known

job, join = start(), HistogramJoin()
names, form = job.feature_names, job.feature_form
fields: list[tuple[str, Any]] = [(name, str if form == "text" else float) for name in names]
if form == "nested":
    fields = [("features", msgspec.defstruct("Features", fields, gc=False))]
decoder = decoders(job, fields)
histograms, firsts = np.zeros(len(names) * _BINS, np.int64), np.arange(len(names)) * _BINS
counters: dict[Any, Counter[str]] = {attrgetter(name): Counter() for name in names}
# Of the ways tried, packing each row is the quickest from structs to a matrix.
pack = struct.Struct(f"{len(names)}d").pack
last_fields, inner = itemgetter(slice(-len(names), None)), attrgetter("features")


def count_numbers(events: list[Any]) -> None:
    if form == "nested":
        rows = map(astuple, map(inner, events))
    else:
        rows = map(last_fields, map(astuple, events))
    matrix = np.frombuffer(b"".join(starmap(pack, rows))).reshape(-1, len(names))
    bins = (matrix * _BINS_A_UNIT).astype(np.int64).clip(0, _BINS - 1) + firsts
    histograms[:] += np.bincount(bins.ravel(), minlength=len(histograms))


def count_texts(events: list[Any]) -> None:
    for value_of, counter in counters.items():
        counter.update(map(value_of, events))


count = count_texts if form == "text" else count_numbers
for stream, bodies in batches(job):
    events = decoder[stream].decode_lines(b"\n".join(bodies))
    if stream == "predictions":
        count(events)
        join.add_predictions(events)
    else:
        join.add_feedback(events)
counted = int(histograms.sum()) + sum(counter.total() for counter in counters.values())
finish(answers(join.cells) | {"feature_values": counted})
