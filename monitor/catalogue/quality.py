"""Gauges of model quality."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from monitor.catalogue.entry import Entry, Unit

_NO_PAIRS = "The window has no pairs."
_NO_PROBABILITIES = "No pair has a probability, or `score_type` is `raw`."
_NO_OUTCOMES = "No wait for the outcome ended in the window."


def gauge(name: str, title: str, unit: Unit, definition: str, **more: Any) -> Entry:
    return Entry(f"model_{name}", title, definition, unit, **{"absent": _NO_PAIRS, **more})


def headline(name: str, title: str, unit: Unit, definition: str, **more: Any) -> Entry:
    return gauge(name, title, unit, definition, headline=True, sliced=True, **more)


# fmt: off
_EVERY_TASK = (
    gauge("samples", "Pairs", "count", "Pairs counted, unweighted.", sliced=True,
          absent="A version or slice has nothing in the window. The pooled series is then 0.",
          use="To see how much stands behind the other numbers.",
          misleads="With uneven weights the effective sample is smaller."),
    gauge("predictions", "Predictions", "count", "Predictions made, labelled or not, unweighted.",
          absent="A version or slice has nothing in the window. The pooled series is then 0.",
          use="For traffic, and each version's share of it.",
          misleads="They count when made and pairs count when labelled, so the two differ."),
    gauge("label_coverage", "Label coverage", "ratio",
          "The labelled share of the predictions whose wait ended.", better="higher",
          absent="No wait ended in the window.",
          use="When it is low, the metrics describe a few cases that may not be typical.",
          misleads="It trails traffic by `wait`."),
    gauge("as_of_timestamp_seconds", "As of", "timestamp",
          "When the newest prediction among the pairs was made.",
          absent="The window has no pairs, or events have no times.",
          use="To see how old the news is when labels are slow.",
          misleads="One quick label makes it recent while most pairs are old."),
    Entry("monitor_label_delay_seconds", "Label delay",
          "Time from a prediction to the moment its pair counts, at percentile 50, 90 and 99.",
          "seconds", labels=("model", "window", "percentile"),
          absent="The window has no pairs, or events have no times.",
          use="To choose `wait`.",
          misleads="Labels later than `wait` are not seen. With `default_label` or ranking, "
                  "pairs count when the wait ends."),
)

_CLASSIFICATION = (
    gauge("confusion_matrix", "Confusion matrix", "count",
          "The weight of the pairs with this label and this prediction.",
          labels=("actual", "predicted"),
          absent="The window has no pairs. Past `limits.confusion_classes` classes, only the "
                 "commonest mistakes are there: ten cells for each class of that limit.",
          use="To see which mistakes are made.",
          misleads="It is a gauge over a window, so `rate()` does not apply."),
    headline("accuracy", "Accuracy", "ratio", "The share of predictions that equal the label.",
             better="higher", use="When classes are balanced and mistakes cost alike.",
             misleads="With one dominant class. Compare it with `model_baseline_accuracy`."),
    headline("precision", "Precision", "ratio",
             "The share of positive predictions that are right.",
             labels=("average",), better="higher",
             absent="Binary: nothing was predicted positive. In a multiclass average, a class "
                    "that is never predicted counts as 0.",
             use="When false alarms are costly.",
             misleads="It falls when positives get rarer, though the model is the same."),
    headline("recall", "Recall", "ratio", "The share of positive labels that were predicted.",
             labels=("average",), better="higher",
             absent="Binary: no label is positive. In a multiclass average, a class that is "
                    "only ever predicted counts as 0.",
             use="When misses are costly.", misleads="Calling everything positive scores 1."),
    headline("f1", "F1", "ratio", "The harmonic mean of precision and recall.",
             labels=("average",), better="higher",
             absent="Binary: no label and no prediction is positive.",
             use="For one number on a rare class.",
             misleads="It ignores true negatives and prices both mistakes alike."),
    headline("roc_auc", "ROC AUC", "ratio",
             "The chance that a positive scores above a negative, with ties as half.",
             labels=("average",), better="higher",
             absent="The pairs with scores hold fewer than two classes.",
             use="To judge the order of the scores, whatever the threshold.",
             misleads="It is blind to calibration, and stays high while precision on a rare "
                      "class is poor."),
    headline("log_loss", "Log loss", "number",
             "The mean of minus the natural log of the label's probability, clipped at 2.2e-16.",
             better="lower", absent=_NO_PROBABILITIES,
             use="When the probabilities themselves are used.",
             misleads="One certain mistake costs 36, which can outweigh thousands of pairs."),
    gauge("average_precision", "Average precision", "ratio",
          "Precision averaged over the positives in score order; macro-averaged for multiclass.",
          better="higher", absent="No pair with a score is positive.",
          use="To judge the order of the scores when positives are rare.",
          misleads="Chance level is the positive rate, so it moves with the class mix."),
    gauge("balanced_accuracy", "Balanced accuracy", "ratio",
          "The mean recall of the classes among the labels.", better="higher",
          use="When each class matters equally.", misleads="A tiny class makes it noisy."),
    gauge("mcc", "Matthews correlation", "number",
          "The correlation of predictions and labels, from -1 to 1.", better="higher",
          absent="The labels, or the predictions, are all one class.",
          use="For one number that uses the whole confusion matrix.",
          misleads="It does not compare across different class mixes."),
    gauge("kappa", "Cohen's kappa", "number",
          "Agreement with the labels beyond chance, as a share of the most possible.",
          better="higher", absent="Labels and predictions are all the same class.",
          use="To discount lucky agreement.",
          misleads="It is low on a rare class even when agreement is high."),
    gauge("brier", "Brier score", "number",
          "The mean squared error of the probabilities, summed over classes for multiclass.",
          better="lower", absent=_NO_PROBABILITIES,
          use="In place of log loss when a few certain mistakes should not dominate.",
          misleads="It is near 0 for any model when positives are rare."),
    gauge("calibration_error", "Calibration error", "ratio",
          "The mean gap between probability and observed rate over ten equal-width bins; "
          "of the top probability for multiclass.",
          better="lower", absent=_NO_PROBABILITIES,
          use="When probabilities feed prices or decisions.",
          misleads="Noise inflates it in small windows, and rare-event scores share one bin."),
    gauge("baseline_accuracy", "Baseline accuracy", "ratio",
          "The accuracy of always predicting the window's commonest label.",
          use="As the floor for accuracy.",
          misleads="A useful model of a rare class can be below it."),
    gauge("baseline_log_loss", "Baseline log loss", "number",
          "The log loss of always predicting the window's class shares.",
          absent=_NO_PROBABILITIES, use="As the ceiling for log loss.",
          misleads="It has hindsight, so it is hard to beat in a small window."),
)

_BINARY = (
    gauge("specificity", "Specificity", "ratio",
          "The share of negative labels that were predicted negative.", better="higher",
          absent="No label is negative.", use="To see how many good cases are left alone.",
          misleads="With rare positives, 99% can still mean mostly false alarms."),
    gauge("adaptive_calibration_error", "Adaptive calibration error", "ratio",
          "The mean gap between probability and observed rate, over each tenth of the pairs in "
          "score order.", better="lower", absent=_NO_PROBABILITIES,
          use="In place of `model_calibration_error` when positives are rare.",
          misleads="It is small for any model of a rare event. Set it beside "
                   "`model_positive_rate`."),
    gauge("mean_score", "Mean score", "number", "The mean score of the pairs.",
          absent="No pair has a score.",
          use="Beside `model_positive_rate`: a calibrated model has them equal.",
          misleads="Errors in both directions cancel."),
    gauge("positive_rate", "Positive rate", "ratio", "The share of labels that are positive.",
          use="To tell a change in the world from a change in the model.",
          misleads="It is skewed when one class is labelled sooner than the other."),
    gauge("best_threshold", "Best threshold", "number",
          "The cut with the lowest cost under `costs`, or else the highest recall minus false "
          "positive rate; the highest such cut.",
          absent="The pairs with scores hold one class or, without `costs`, no cut beats chance.",
          use="To see whether the served threshold still fits.",
          misleads="It is chosen with hindsight, and jumps about where the optimum is flat."),
    gauge("cost", "Cost", "number", "The mean cost of the served decisions under `costs`.",
          better="lower", absent="`costs` is not set, or the window has no pairs.",
          use="To put mistakes in money.", misleads="Every mistake of a kind has one price."),
)

_MULTICLASS = tuple(
    gauge(f"class_{name}", f"{title} by class", "ratio", f"{title} of one class against the rest.",
          labels=("class",), better="higher", absent=absent,
          use="To find the class behind a change in the average.",
          misleads="It is noisy for a rare class.")
    for name, title, absent in (
        ("precision", "Precision", "The class was not predicted."),
        ("recall", "Recall", "The class is not among the labels."),
        ("f1", "F1", "The class was neither predicted nor among the labels."),
    )
)

_REGRESSION = (
    headline("mae", "MAE", "number", "The mean absolute error.", better="lower",
             use="For the usual miss, in the label's unit.",
             misleads="It grows with the labels' scale, and hides rare large misses."),
    headline("rmse", "RMSE", "number", "The square root of the mean squared error.",
             better="lower", use="When large misses cost most.",
             misleads="One outlier can dominate it."),
    headline("mape", "MAPE", "ratio",
             "The mean of the absolute error over the absolute label, without zero labels.",
             better="lower", absent="No label differs from zero.",
             use="To compare across scales.",
             misleads="Labels near zero blow it up, and it favours predicting low."),
    headline("bias", "Bias", "number", "The mean of prediction minus label.",
             use="To see a steady over- or underestimate.",
             misleads="Errors in both directions cancel."),
    gauge("mape_left_out", "Left out of MAPE", "count",
          "Pairs that MAPE leaves out because their label is zero, unweighted.",
          use="When it is a large share, read WAPE instead.",
          misleads="Labels that are only close to zero stay in."),
    gauge("mse", "MSE", "number", "The mean squared error.", better="lower",
          use="To compare with a training loss.", misleads="One outlier can dominate it."),
    gauge("rmsle", "RMSLE", "number", "The RMSE of log(1 + prediction) against log(1 + label).",
          better="lower", absent="The window has no pairs, or has a value of -1 or less.",
          use="For counts and prices, where the ratio matters and zeros occur.",
          misleads="It punishes predicting low more than predicting high."),
    gauge("wape", "WAPE", "ratio", "The sum of absolute errors over the sum of absolute labels.",
          better="lower", absent="No label differs from zero.",
          use="For a relative error where labels can be zero.",
          misleads="The largest labels decide it."),
    gauge("smape", "sMAPE", "ratio",
          "The mean of the absolute error over the mean size of label and prediction, from 0 "
          "to 2; a pair of zeros counts as 0.", better="lower",
          use="For a bounded relative error.",
          misleads="Any miss of a zero label scores the full 2."),
    gauge("r2", "R²", "number", "One minus the mean squared error over the labels' variance.",
          better="higher", absent="The labels are all equal.",
          use="To compare with predicting the mean, which scores 0.",
          misleads="It falls when labels vary less, though the errors are the same."),
    gauge("absolute_error", "Absolute error", "number",
          "The smallest absolute error that covers 50, 90, 95 or 99 percent of the pairs.",
          labels=("percentile",), better="lower", use="For promises about the worst cases.",
          misleads="The 99th percentile needs some hundreds of pairs."),
    gauge("baseline_mae", "Baseline MAE", "number",
          "The MAE of always predicting the window's median label.",
          use="As the ceiling for MAE.",
          misleads="For a time series, the last value is often a stronger baseline."),
    gauge("baseline_rmse", "Baseline RMSE", "number",
          "The RMSE of always predicting the window's mean label.",
          use="As the ceiling for RMSE.",
          misleads="It has hindsight, so it is hard to beat in a short window."),
)

_RANKING = tuple(replace(entry, labels=("k",), better="higher") for entry in (
    headline("mrr", "MRR", "ratio",
             "The mean of one over the rank of the first relevant item in the top k, or 0.",
             use="When one good result is enough.", misleads="It ignores all later items."),
    headline("ndcg", "nDCG", "ratio",
             "Relevance in the top k, discounted by log rank, over that of the best order of all "
             "judged items.",
             use="When relevance has grades.",
             misleads="Clicks favour whatever was shown first."),
    headline("map", "MAP", "ratio",
             "Precision at each relevant item in the top k, summed and divided by the lesser of "
             "k and the number of relevant items.",
             use="When several results are wanted.", misleads="It ignores grades of relevance."),
    gauge("hit_rate", "Hit rate", "ratio", "The share of lists with a relevant item in the top k.",
          use="For a number that is easy to explain.", misleads="It ignores order."),
    gauge("precision_at", "Precision at k", "ratio",
          "Relevant items in the top k over k, or over the list's length for all.",
          use="When every slot has a cost.",
          misleads="It cannot reach 1 with fewer than k relevant items."),
    gauge("recall_at", "Recall at k", "ratio", "The share of relevant items in the top k.",
          use="For the stage that gathers candidates.",
          misleads="Feedback seldom names items that were not shown."),
))

_OUTCOMES = (
    headline("outcome_rate", "Outcome rate", "ratio",
             "The share of predictions with at least one event of the outcome.",
             labels=("outcome",), absent=_NO_OUTCOMES,
             use="For click-through and conversion.",
             misleads="It trails traffic by the outcome's `wait`, and shows no cause."),
    gauge("outcome_value", "Outcome value", "number", "The sum of the outcome's values.",
          labels=("outcome",), absent=_NO_OUTCOMES, use="For attributed revenue.",
          misleads="It follows traffic, and under `sample` covers only the ids kept."),
    headline("outcome_value_per_prediction", "Value per prediction", "number",
             "The outcome's value per prediction whose wait ended.",
             labels=("outcome",), absent=f"{_NO_OUTCOMES} Also for a rating.",
             use="To compare versions with unequal traffic.",
             misleads="A few large values can decide it."),
    gauge("outcome_correlation", "Outcome correlation", "number",
          "The correlation of a headline metric with the outcome's rate, or a rating's mean, over "
          "the hours in which the predictions were made, less the mean of each hour of the day.",
          labels=("outcome", "metric", "average", "k", "quantile"),
          absent="The window has less than about three days of hours with both, or one never "
                 "varies. It is pooled only, and looks back 28 days at most.",
          use="To learn which metric moves with the business.",
          misleads="A shared trend, or labels made from the same clicks, also correlate."),
)
# fmt: on


def _derived(entry: Entry) -> list[Entry]:
    """A metric's interval, and a headline metric's difference between versions."""
    plain = replace(entry, headline=False, interval=False, absent="", use="", misleads="")
    plain = replace(plain, sliced=entry.sliced and entry.interval)
    difference = replace(
        plain,
        name=f"{entry.name}_difference",
        title=f"{entry.title} difference",
        definition=f"{entry.name} of this version minus that of the version in `against`.",
        labels=(*entry.labels, "against"),
    )
    differences = [difference] if entry.headline else []
    ends = [
        replace(
            of,
            name=f"{of.name}_{end}",
            title=f"{of.title}, {end} end",
            definition=f"The {end} end of the 95% interval of {of.name}.",
        )
        for of in (plain, *differences)
        for end in ("lower", "upper")
    ]
    return [*differences, *ends]


# Complete once `load_tasks` has run, since the file of a task or a metric may describe its own.
SECTIONS: dict[str, list[Entry]] = {}
CATALOGUE: dict[str, Entry] = {}


def describe(section: str, *entries: Entry) -> None:
    """Add gauges to the catalogue, and to a section of the reference page."""
    SECTIONS.setdefault(section, []).extend(entries)
    CATALOGUE.update({entry.name: entry for entry in with_derived(entries)})


def measured() -> list[Entry]:
    """The gauges of quality, without intervals and differences."""
    return [entry for entries in SECTIONS.values() for entry in entries]


def with_derived(entries: Sequence[Entry]) -> list[Entry]:
    bounded = (entry for entry in entries if entry.headline or entry.interval)
    return [*entries, *(own for entry in bounded for own in _derived(entry))]


describe("Every task", *_EVERY_TASK)
describe("Classification", *_CLASSIFICATION)
describe("Binary classification", *_BINARY)
describe("Multiclass classification", *_MULTICLASS)
describe("Regression", *_REGRESSION)
describe("Ranking", *_RANKING)
describe("Outcomes", *_OUTCOMES)
