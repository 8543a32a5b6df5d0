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
          "1 while the metric is worse than normal by more than the tolerance, chance and the "
          "model's own swings allow or, with a `limit` label, is past that fixed limit. With "
          "`against`, while the version is worse than that one by more than the tolerance.",
          "flag", labels=("metric", "outcome", "quantile", "limit", "against"), sliced=True,
          absent="The series has had no labels, or has too few for the fixed limit.",
          use="To page someone."),
    Entry("model_degraded_since_timestamp_seconds", "Degraded since",
          "When the open incident began, in event time.",
          "timestamp", labels=("metric", "outcome", "quantile", "against"), sliced=True,
          absent="No incident is open.",
          misleads="Where labels take very different times to come, it can be late."),
    Entry("model_degraded_value", "Degraded value",
          "The metric from the start of the open incident until it fired.",
          labels=("metric", "outcome", "quantile", "against"), absent="No incident is open."),
    Entry("model_degraded_normal", "Normal value",
          "What was expected of the metric for those same predictions.",
          labels=("metric", "outcome", "quantile", "against"), absent="No incident is open."),
    Entry("model_broken", "Broken",
          "1 while a feature or the output is `missing`, `stuck`, out of its `range`, or has had "
          "its categories `replaced`. A vector may also be `zeros` or of another "
          "`size`, and `replaced` means another encoder. It needs no labels.",
          "flag", labels=("field", "cause"),
          absent="The field's first cycle is not over. Causes other than `missing` appear when "
                 "they first happen.",
          use="To page someone."),
    Entry("model_broken_since_timestamp_seconds", "Broken since",
          "When the field broke, in event time.",
          "timestamp", labels=("field", "cause"), absent="The field is not broken."),
    Entry("model_judged", "Judged",
          "1 while a fault would be noticed. Otherwise 0, with a `reason`: `learning`, "
          "`no_predictions`, `no_labels`, `paused`, `rejected`, `filtered`, `topic_missing` or "
          "`alerts_off`.",
          "flag", labels=("reason",),
          use="To tell a healthy model from one that nobody is watching."),
    Entry("model_degraded_share", "Share of the drop",
          "The share of the model's open incident that comes from this slice getting worse.",
          "ratio", labels=("metric", "outcome", "quantile"), sliced=True,
          absent="No incident is open, or the slice is not among its segment's five largest "
                 "causes.",
          misleads="Shares add up to less than 1 when traffic has moved to harder slices."),
    Entry("model_incidents", "Incidents",
          "How often the metric has degraded, or the field drifted or broken, since learning "
          "began.",
          "count", labels=("metric", "outcome", "quantile", "field", "cause", "against")),
    Entry("model_reference", "Reference", "The metric's normal value.",
          labels=("metric", "outcome", "quantile"), absent="No labels have been learned from yet.",
          misleads="It is a mean over weeks. Each incident is judged against what is normal for "
                   "its own mix of predictions."),
    Entry("model_tolerated", "Tolerated value",
          "The worst value that the metric may keep for a cycle without an incident.",
          labels=("metric", "outcome", "quantile"), absent="No labels have been learned from yet."),
    Entry("model_reference_learning", "Learning",
          "1 until the metric's normal covers a whole cycle.",
          "flag", labels=("metric", "outcome", "quantile")),
    Entry("model_alerts_paused", "Alerts paused",
          "1 while pairs are not judged because their wait overlaps a feedback outage.", "flag",
          absent="Silence is not an answer for this model."),
    Entry("model_drifted", "Drifted",
          "1 while the field's distribution is further from its reference than the tolerance, "
          "its own swings and chance allow.",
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
    Entry("model_vector_distance", "Vector distance",
          "How far the mean of the newest vectors is from the normal mean, beyond chance, as a "
          "share of the usual distance of one vector from that mean. Vectors count at length 1.",
          labels=("field",), better="lower",
          absent="The field is not a vector, or its first cycle is not over."),
    *(Entry(f"model_{name.lower()}_estimated", f"Estimated {name}",
            f"The {name} that the window's predictions should reach, from the errors of similar "
            "ones, and their own where the label has come.", better="lower",
            absent="Predictions carry their own labels, or there are fewer than 100 labels yet.",
            use="To see the effect of a change in the inputs before the labels arrive.",
            misleads="It cannot see the model go wrong on familiar inputs until labels show it.")
      for name in ("MAE", "RMSE")),
    _estimate("accuracy", "accuracy", averaged=False),
    _estimate("precision", "precision"),
    _estimate("recall", "recall"),
    _estimate("f1", "F1"),
    _estimate("roc_auc", "ROC AUC"),
)
# fmt: on
