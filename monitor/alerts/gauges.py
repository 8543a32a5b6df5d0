"""The state of the alerts as samples, which still lack the `model` label."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from monitor.alerts.degradation.watch import MODEL, Watch
from monitor.alerts.fields.scan import CAUSES
from monitor.alerts.fields.vectors import CAUSES as VECTOR_CAUSES
from monitor.alerts.fields.vectors import VectorWatch
from monitor.alerts.fields.watch import FieldWatch
from monitor.alerts.incidents import IncidentLog, subject_of
from monitor.alerts.versions import VersionWatch
from monitor.core.incidents import Kind
from monitor.core.snapshot import Sample
from monitor.core.times import SECOND

_CAUSES = 5  # slices of each segment that are named for an incident


def of_model(watches: Sequence[Watch], log: IncidentLog) -> Iterator[Sample]:
    yield from _of_series(watches, log, sliced=False)
    shown = set()
    for watch in watches:
        for index, signal in enumerate(watch.view.signals):
            labels = {"metric": signal.metric, **watch.labels}
            if (subject := subject_of("degraded", labels)) in shown:
                continue
            shown.add(subject)
            yield Sample("model_reference_learning", labels, float(not watch.learned))
            for name, value in zip(("reference", "tolerated"), watch.limits(index), strict=True):
                if math.isfinite(value):
                    yield Sample(f"model_{name}", labels, value)


def of_versions(versions: VersionWatch, log: IncidentLog) -> Iterator[Sample]:
    for labels in versions.shown:
        yield from _flag("degraded", labels, log)


def of_slices(watches: Sequence[Watch], log: IncidentLog) -> Iterator[Sample]:
    yield from _of_series(watches, log, sliced=True)
    shown = set()
    for watch in watches:
        for index in np.flatnonzero(watch.series[MODEL]["alarms"]["firing"][0]).tolist():
            labels = {"metric": watch.view.signals[index].metric, **watch.labels}
            if (subject := subject_of("degraded", labels)) not in shown:
                shown.add(subject)
                for segment, shares in watch.shares(index).items():
                    for name, share in shares[:_CAUSES]:
                        about = {**labels, "segment": segment, "slice": name}
                        yield Sample("model_degraded_share", about, share)


def of_fields(
    fields: Sequence[FieldWatch], vectors: Sequence[VectorWatch], log: IncidentLog
) -> Iterator[Sample]:
    of_vectors = {vector.name: vector for vector in vectors if vector.seen}
    for field in fields:
        labels = {"field": field.name}
        if field.role != "feature" and field.always_missing and not field.runs["firing"].any():
            continue  # the model gives none
        for cause in dict.fromkeys([*CAUSES, *VECTOR_CAUSES]):
            about = {**labels, "cause": cause}
            # To keep the series few, a cause that never happened is shown only as `missing`.
            if log.counts[subject_of("broken", about)] or (field.armed and cause == CAUSES[0]):
                yield from _flag("broken", about, log)
        gauges = field.gauges
        if vector := of_vectors.get(field.name):
            gauges = {name: value for name, value in gauges.items() if name == "missing_rate"}
            gauges |= {} if vector.distance is None else {"vector_distance": vector.distance}
        if gauges or log.counts[subject_of("drifted", labels)]:
            yield from _flag("drifted", labels, log)
        for name, value in gauges.items():
            if name != "missing_rate" or field.name not in ("prediction", "label"):
                yield Sample(f"model_{name}", labels, value)


def _of_series(watches: Sequence[Watch], log: IncidentLog, sliced: bool) -> Iterator[Sample]:
    found = {}
    for watch in watches:
        heard = watch.heard or watch.history.given
        for grouping, series in watch.series.items():
            if (grouping != MODEL) == sliced and (sliced or heard):
                for signal in {signal.metric: signal for signal in watch.view.signals}.values():
                    for name in series.names:
                        labels = watch.labels_of(grouping, name, signal)
                        found[tuple(labels.items())] = labels
    for labels in found.values():
        yield from _flag("degraded", labels, log)


def _flag(kind: Kind, labels: Mapping[str, str], log: IncidentLog) -> Iterator[Sample]:
    subject = subject_of(kind, labels)
    yield Sample(f"model_{kind}", labels, float(subject in log.open))
    yield Sample("model_incidents", labels, float(log.counts[subject]))
    if kind != "drifted" and subject in log.open:
        began = log.open[subject].began / SECOND
        yield Sample(f"model_{kind}_since_timestamp_seconds", labels, began)
        incident = log.open[subject]
        if incident.value is not None and incident.normal is not None:
            yield Sample("model_degraded_value", labels, incident.value)
            yield Sample("model_degraded_normal", labels, incident.normal)
