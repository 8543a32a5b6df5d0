"""Gauges of degradation, drift and estimates."""

from monitor.catalogue.entry import Entry

_NO_WINDOW = "No window of the field has been compared with its reference yet."


def _estimate(name: str, title: str, averaged: bool = True) -> Entry:
    absent = "There are no scores, or fewer than 100 labels to calibrate them on."
    if averaged:
        absent += " Multiclass: there are no `probabilities`, or more than 20 classes."
    return Entry(
        f"model_{name}_estimated",
        f"Estimated {title}",
        f"The {title} that the window's predictions should reach, from calibrated scores.",
        "ratio",
        labels=("average",) if averaged else (),
        better="higher",
        absent=absent,
        use="To see the effect of a change in the inputs before the labels arrive.",
        misleads="It cannot see a change in what a score means until labels show it.",
    )


# fmt: off
# Only the estimates and the fixed limits have a `window` label.
ALERTS: tuple[Entry, ...] = (
    Entry("model_degraded", "Degraded",
          "1 while the metric is worse than its reference by more than the tolerance and beyond "
          "chance or, with a `limit` label, is past that fixed limit.",
          "flag", labels=("metric", "limit"), sliced=True,
          absent="The series has had no labels, or has too few for the fixed limit.",
          use="To page someone."),
    Entry("model_degraded_since_timestamp_seconds", "Degraded since",
          "When the open incident began, in event time.",
          "timestamp", labels=("metric",), sliced=True, absent="No incident is open.",
          misleads="It dates the labels that showed the change, not their predictions."),
    Entry("model_degraded_share", "Share of the drop",
          "The share of the model's open incident that comes from this slice getting worse.",
          "ratio", labels=("metric",), sliced=True,
          absent="No incident is open, or the slice is not among its segment's five largest "
                 "causes.",
          misleads="Shares add up to less than 1 when traffic has moved to harder slices."),
    Entry("model_incidents", "Incidents",
          "How often the metric has degraded, or the field drifted, since learning began.",
          "count", labels=("metric", "field"),
          use="To see what a replay of history would have raised."),
    Entry("model_reference", "Reference", "The metric's normal value.",
          labels=("metric",), absent="No labels have been learned from yet.",
          misleads="For MAE the largest errors are capped, so it can be below the gauge."),
    Entry("model_tolerated", "Tolerated value",
          "The worst value of the metric that raises no incident.",
          labels=("metric",), absent="No labels have been learned from yet."),
    Entry("model_reference_learning", "Learning",
          "1 while the metric's reference is still being learned.", "flag", labels=("metric",)),
    Entry("model_alerts_paused", "Alerts paused",
          "1 while pairs are not judged because their wait overlaps a feedback outage.", "flag",
          absent="Silence is not an answer for this model."),
    Entry("model_drifted", "Drifted",
          "1 while the field's distribution is further from its reference than the tolerance, "
          "the daily cycle and chance allow.",
          "flag", labels=("field",), absent=_NO_WINDOW,
          use="To find the cause of an incident, or as a warning while labels are on their way.",
          misleads="A model can stay good on inputs that have drifted."),
    Entry("model_psi", "PSI",
          "Population stability index of the field's newest values against its reference.",
          labels=("field",), better="lower", absent=_NO_WINDOW,
          misleads="Chance alone gives about the number of bins over the number of rows."),
    Entry("model_js_distance", "Jensen-Shannon distance",
          "Jensen-Shannon distance, base 2, of the field's newest values from its reference.",
          "ratio", labels=("field",), better="lower", absent=_NO_WINDOW),
    Entry("model_ks", "Kolmogorov-Smirnov statistic",
          "The largest gap between the field's newest and reference distribution functions, "
          "taken at the bin edges.",
          "ratio", labels=("field",), better="lower", absent="The field has no numbers."),
    Entry("model_missing_rate", "Missing values",
          "The share of the newest predictions that lack the field.",
          "ratio", labels=("field",), better="lower", absent=_NO_WINDOW),
    Entry("model_unseen_rate", "Unseen categories",
          "The share of the field's newest values that are categories its reference never had.",
          "ratio", labels=("field",), better="lower", absent="The field has no categories."),
    _estimate("accuracy", "accuracy", averaged=False),
    _estimate("precision", "precision"),
    _estimate("recall", "recall"),
    _estimate("f1", "F1"),
    _estimate("roc_auc", "ROC AUC"),
)
# fmt: on
