"""What a model puts out, which needs no labels. These count predictions, not pairs."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from monitor.catalogue.quality import describe, gauge, headline
from monitor.config import ModelConfig
from monitor.config.model import OTHER_VERSIONS
from monitor.core.columns import UNDECIDED, Array, ClassLists
from monitor.core.events import PREDICTIONS
from monitor.metrics import distribution, intervals
from monitor.metrics.decisions import CLASS_WEIGHTS, of_decided, read_matrix
from monitor.metrics.metric import Measured, MetricSet, where
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Cells, Itemised, Sum, Update

# For any model with an output, a binary one, one that names classes, and one with a threshold.
NUMBERS, FLAGS, CLASSES, CUTS = (MetricSet(PREDICTIONS) for _ in range(4))
OF_BINARY = NUMBERS, FLAGS, CUTS
_LEVELS = (1, 10, 50, 90, 99)
_CLASSES_OF_A_SLICE = 10
_DECISIONS = ("weight", "prediction", UNDECIDED)

# fmt: off
describe(
    "Outputs",
    headline("output_mean", "Mean output", "number",
             "The mean score or predicted amount; for multiclass the predicted class's score, and "
             "for lists of items or tags their length.",
             absent="No prediction in the window has this output.",
             use="To see the model's behaviour change before any label has come.",
             misleads="It says nothing of whether the outputs are right."),
    headline("predicted_rate", "Predicted rate", "ratio",
             "The share of predictions that are positive, or that name the class or tag.",
             labels=("class",),
             absent="The window has no predictions. A class is absent if it was neither predicted "
                    "nor listed in `classes`, or is not among the `limits.confusion_classes` "
                    f"commonest; in a slice, the {_CLASSES_OF_A_SLICE} commonest.",
             use="For the load on reviewers, and to see a class take over or vanish.",
             misleads="It moves with the world as well as with the model."),
    gauge("output", "Output", "number",
          "The output at percentile 1, 10, 50, 90 and 99, to within 1.6%.",
          labels=("percentile",),
          absent="The model has labels, or no prediction in the window has this output.",
          use="To see the tails move, where anomalies are.",
          misleads="The outer percentiles need some hundreds of predictions."),
    gauge("undecided_rate", "Undecided rate", "ratio",
          "The share of predictions with no decision, since `threshold` lacks their version.",
          better="lower",
          absent="`threshold` is a number or has a `default`, or the window has no predictions.",
          use="To notice a new version that accuracy and the like leave out.",
          misleads="Those predictions stay undecided when the version is named later."),
)
# fmt: on


def _output(spread: bool, batch: ChangeBatch) -> Iterable[Update]:
    if (values := batch.model.spec.output(batch.columns)) is None:
        return ()
    return (distribution.summarise if spread else distribution.moments)(batch, values)


def _outputs(name: str, spread: bool, model: ModelConfig) -> list[Accumulator]:
    return [Accumulator(name, partial(_output, spread), reads=(*_DECISIONS, *model.spec.outputs))]


def _flags(batch: ChangeBatch) -> Iterable[Update]:
    return batch.weigh(Cells(batch.columns["prediction"], np.arange(2)))


def _classes(batch: ChangeBatch) -> Iterator[Update]:
    yield from batch.weigh()
    predicted = batch.columns["prediction"]
    if not isinstance(predicted, ClassLists):
        numbers = batch.numbers_of(predicted)
        yield Sum("named", batch.weights, batch.class_cells(numbers, numbers))
    elif len(rows := predicted.owners):
        numbers = batch.numbers_of(predicted.flat)
        yield Itemised(rows, Sum("named", batch.weights[rows], batch.class_cells(numbers, numbers)))


def _undecided(batch: ChangeBatch) -> Iterable[Update]:
    undecided = batch.columns.get(UNDECIDED, np.zeros(len(batch.signs), np.bool_))
    return [Sum("rows", batch.signs, Cells(undecided, np.arange(2)))]


FLAGGED = Accumulator("flags", of_decided(_flags), reads=_DECISIONS)
_NAMED = Accumulator("predicted", of_decided(_classes), ("named",), reads=_DECISIONS)
_UNDECIDED = Accumulator("undecided", _undecided, reads=(UNDECIDED,))


@NUMBERS.add("output_mean", columns=partial(_outputs, "output_mean", False))
def output_mean(outputs: Totals) -> Measured:
    """Only moments are kept, and they do not show whether some outputs were negative."""
    model = outputs.model
    return distribution.mean(outputs, model.score_type == "raw" or model.spec.by_magnitude)


NUMBERS.add("output", columns=partial(_outputs, "output", True), when=lambda m: m.unlabelled)(
    partial(distribution.percentiles, levels=_LEVELS)
)


@FLAGS.add("predicted_rate", FLAGGED)
def flagged_share(flags: Totals) -> Measured:
    passed, flagged = flags.dense("weight", 2).T
    return intervals.proportion(flagged, passed + flagged, flags.sum("weight_squared"))


@CLASSES.add("predicted_rate", _NAMED)
def class_shares(predicted: Totals) -> Measured:
    model, names = predicted.model, predicted.classes
    named = read_matrix(predicted, "named").hits[:, : len(names)]
    sliced = any("segment" in name for name in predicted.names)
    most = _CLASSES_OF_A_SLICE if sliced else model.limits.confusion_classes
    alphabetical = np.broadcast_to(np.argsort(np.argsort(names)), named.shape)
    ranks = np.lexsort((alphabetical, -named)).argsort(axis=1)
    shown = (ranks < most) & ((named > 0) | (np.arange(len(names)) < len(model.spec.classes)))
    whole, squares = (predicted.sum(field)[:, None] for field in CLASS_WEIGHTS)
    shares = intervals.proportion(where(shown, named), whole, squares)
    return shares._replace(labels=[{"class": name} for name in names])


def _may_lack_a_cut(model: ModelConfig) -> bool:
    return isinstance(model.threshold, dict) and OTHER_VERSIONS not in model.threshold


@CUTS.add("undecided_rate", _UNDECIDED, when=_may_lack_a_cut)
def undecided_rate(totals: Totals) -> Array:
    return np.asarray(totals.dense("rows", 2)[:, 1] / totals.sum("rows"))
