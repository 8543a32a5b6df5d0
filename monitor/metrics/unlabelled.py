"""What a model with `feedback: none` puts out. These count predictions, not pairs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from monitor.catalogue.quality import describe, gauge, headline
from monitor.config import ModelConfig
from monitor.core.columns import Array, ClassLists
from monitor.core.events import PREDICTIONS
from monitor.metrics import distribution, intervals
from monitor.metrics.decisions import read_matrix
from monitor.metrics.metric import Measured, MetricSet
from monitor.stats.accumulators import Accumulator, ChangeBatch
from monitor.stats.totals import Totals
from monitor.stats.updates import Cells, Itemised, Sum, Update

# For any model with an output, for a binary one, and for one that names classes.
NUMBERS, FLAGS, CLASSES = MetricSet(PREDICTIONS), MetricSet(PREDICTIONS), MetricSet(PREDICTIONS)
_LEVELS = (1, 10, 50, 90, 99)
_ABSENT = "The model has labels, or the window has no predictions."
_ABSENT_OUTPUT = "The model has labels, or no prediction in the window has this output."

# fmt: off
describe(
    "Models without labels",
    headline("output_mean", "Mean output", "number",
             "The mean score or predicted amount; for multiclass the predicted class's score, and "
             "for lists of items or tags their length.", absent=_ABSENT_OUTPUT,
             use="To see the model's behaviour change, and to compare versions.",
             misleads="It says nothing of whether the outputs are right."),
    gauge("output", "Output", "number",
          "That output at percentile 1, 10, 50, 90 and 99, to within 1.6%.",
          labels=("percentile",), absent=_ABSENT_OUTPUT,
          use="To see the tails move, where anomalies are.",
          misleads="The outer percentiles need some hundreds of predictions."),
    headline("flag_rate", "Flag rate", "ratio", "The share of predictions that are positive.",
             absent=_ABSENT, use="For the load that a detector puts on its reviewers.",
             misleads="It moves with the world as well as with the model."),
    gauge("predicted_share", "Predicted share", "ratio",
          "The share of predictions that name the class or tag.", labels=("class",),
          absent="The model has labels, or the class was not predicted in the window.",
          use="To see a class take over or vanish.",
          misleads="It moves with the world as well as with the model."),
)
# fmt: on


def _without_labels(
    name: str, prepare: Callable[[ChangeBatch], Iterable[Update]], model: ModelConfig
) -> list[Accumulator]:
    reads = ("weight", *model.spec.outputs)
    return [Accumulator(name, prepare, ("named",), reads=reads)] * model.unlabelled


def _output(batch: ChangeBatch) -> Iterable[Update]:
    values = batch.model.spec.output(batch.columns)
    return () if values is None else distribution.summarise(batch, values)


def _flags(batch: ChangeBatch) -> Iterable[Update]:
    return batch.weigh(Cells(batch.columns["prediction"], np.arange(2)))


def _classes(batch: ChangeBatch) -> Iterator[Update]:
    yield Sum("weight", batch.weights)
    predicted = batch.columns["prediction"]
    several = isinstance(predicted, ClassLists)
    rows = predicted.owners if several else np.arange(len(predicted))
    if len(rows):
        numbers = batch.numbers_of(predicted.flat if several else predicted)
        yield Itemised(rows, Sum("named", batch.weights[rows], batch.class_cells(numbers, numbers)))


_OUTPUT = partial(_without_labels, "output", _output)
NUMBERS.add("output_mean", columns=_OUTPUT)(distribution.mean)
NUMBERS.add("output", columns=_OUTPUT)(partial(distribution.percentiles, levels=_LEVELS))


@FLAGS.add("flag_rate", columns=partial(_without_labels, "flags", _flags))
def flag_rate(flags: Totals) -> Measured:
    passed, flagged = flags.dense("weight", 2).T
    return intervals.proportion(flagged, passed + flagged, flags.sum("weight_squared"))


@CLASSES.add("predicted_share", columns=partial(_without_labels, "predicted", _classes))
def predicted_share(predicted: Totals) -> Measured:
    named: Array = read_matrix(predicted, "named").hits[:, : len(predicted.classes)]
    shown = (named > 0) | bool(predicted.model.classes)
    shares = np.where(shown, named / predicted.sum("weight")[:, None], np.nan)
    return Measured(shares, labels=[{"class": name} for name in predicted.classes])
