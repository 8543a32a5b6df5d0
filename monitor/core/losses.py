"""How a task tells the alerts what a bad prediction is, and which of its fields to watch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from monitor.core.columns import Array, Categories, Columns


@dataclass(frozen=True, slots=True)
class Decisions:
    """A binary model, which has `prediction`, `label` and perhaps `score`.

    It is judged on accuracy, precision, recall and ROC AUC.
    """

    metric: str = "accuracy"
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Errors:
    """A metric that is the mean size of an error, in any unit. Lower is better."""

    metric: str  # the gauge's name without `model_`
    # Each pair's signed error, and the size of its prediction. An error of NaN leaves a pair out.
    measure: Callable[[Columns], tuple[Array, Array]]
    tolerance: float = 0.075  # of the metric
    labels: Mapping[str, str] = field(default_factory=dict)  # which of the gauge's series it is


@dataclass(frozen=True, slots=True)
class Scores:
    """A metric that is the mean of a score from 0 to 1."""

    metric: str
    measure: Callable[[Columns], Array]  # NaN leaves a pair out
    tolerance: float = 0.05  # of the metric, or of 1 less the metric if `of_errors`
    of_errors: bool = False
    higher_is_better: bool = True
    # A text column whose values may arrive at different times, as the classes of a label do.
    classes: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    # What the metric is meant to be. Having done better than that does not raise the bar.
    promised: float | None = None


@dataclass(frozen=True, slots=True)
class Amounts:
    """A metric that is the mean of a number in any unit, such as a grade or a latency."""

    metric: str
    measure: Callable[[Columns], Array]  # NaN leaves a row out
    higher_is_better: bool
    tolerance: float = 0.15  # of the way from the best usual value to the mean
    labels: Mapping[str, str] = field(default_factory=dict)


Loss: TypeAlias = Decisions | Errors | Scores | Amounts


class Field(NamedTuple):
    """An output or a label whose values are watched."""

    name: str  # the `field` label
    values: Callable[[Columns], Array | Categories | None]  # None where the columns lack it
    of_pairs: bool = False  # read from pairs, as a label is. It can drift, but is never broken.
    own_scale: bool = False  # each version may put it on another scale, as it may a score

    @classmethod
    def column(cls, name: str, of_pairs: bool = False, own_scale: bool = False) -> "Field":
        return cls(name, lambda columns: columns.get(name), of_pairs, own_scale)


class Watched(NamedTuple):
    losses: tuple[Loss, ...] = ()
    fields: tuple[Field, ...] = ()
    # For estimates. Each row's score or None, whether it was predicted positive, and whether it
    # was positive, which is None for a prediction without a label.
    as_binary: Callable[[Columns], tuple[Array | None, Any, Any]] | None = None
    # For estimates of MAE and RMSE. Predictions and pairs then need the column `draw`.
    estimated: Errors | None = None

    @property
    def estimates(self) -> list[str]:
        """The gauges that say what to expect before the labels come."""
        names = ("accuracy", "precision", "recall", "f1", "roc_auc") if self.as_binary else ()
        errors = ("mae", "rmse") if self.estimated else ()
        return [f"model_{name}_estimated" for name in (*names, *errors)]
