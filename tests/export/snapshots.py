"""Snapshots made by hand, in which every name that a user controls can be made hostile."""

from monitor.core.incidents import Incident
from monitor.core.snapshot import ModelSnapshot, RejectNote, Sample, Snapshot
from monitor.core.times import MINUTE, SECOND, wall_clock
from monitor.core.views import Confusion, Curve, Histogram, Trend, WindowViews

NOON = 1_700_049_600  # 2023-11-15 12:00:00 UTC
WINDOWS = ("1h", "1d", "7d", "1000", "all")


def model(name="fraud", text="v1", accuracy=0.9, degraded=0, slices=None):
    """A binary model with `text` as a version, slice, class, field and reject."""

    def sample(metric, value, /, **labels):
        return Sample(metric, {"model": name, **labels}, value)

    samples = [
        sample("monitor_events_total", 1234, stream="predictions", outcome="accepted"),
        sample("monitor_waiting", 34, stream="predictions"),
        sample("model_judged", 1),
        sample("model_degraded", degraded, metric="accuracy"),
        sample("model_degraded", degraded, metric="accuracy", version=text),
        sample("model_psi", 0.02, field=text),
    ]
    for size, window in enumerate(WINDOWS, 1):
        for version in ({}, {"version": text}):
            samples += [
                sample("model_samples", 1200 * size, window=window, **version),
                sample("model_accuracy", accuracy, window=window, **version),
                sample("model_accuracy_lower", accuracy - 0.02, window=window, **version),
                sample("model_accuracy_upper", accuracy + 0.01, window=window, **version),
            ]
        samples += [
            sample("model_hinge", 0.25, window=window),
            sample("model_confusion_matrix", 77, window=window, actual=text, predicted="no"),
        ]
    sliced = [
        sample(metric, value, window=window, segment="country", slice=country)
        for country, pair in (slices or {text: (50, 0.5)}).items()
        for window in WINDOWS
        for metric, value in zip(("model_samples", "model_accuracy"), pair, strict=True)
    ]
    curve = Curve([0, 0, 0.4, 1], [0, 0.5, 0.9, 1])
    trend = Trend([NOON - 120, NOON - 60, NOON], [None, 0.9, 0.8], [None, 0.8, 0.7], [None, 1, 0.9])
    views = WindowViews(
        trends={"model_accuracy": trend},
        roc={text: curve, "no": Curve([0, 1], [0, 1])},
        precision_recall={text: curve},
        calibration=curve,
        confusion=Confusion(["no", text], [[1000, 23], [77, 100]]),
        residuals=Histogram([-1, 0, 1], [4, 5]),
    )
    return ModelSnapshot(
        name,
        "binary",
        NOON * SECOND,
        samples,
        sliced,
        lambda: dict.fromkeys(WINDOWS, views),
        [RejectNote("predictions", "missing_field", text, "scores partition 0 offset 7")],
        [Incident("drifted", {"field": text}, 0, MINUTE, 2 * MINUTE, f"{text} drifted.")],
    )


def snapshot(*models, age=0, problems=()):
    health = [Sample("monitor_kafka_up", {}, 1)]
    return Snapshot(wall_clock() - age, models or [model()], health, problems)
