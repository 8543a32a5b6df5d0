"""What a task tells the rest of the monitor, which reaches it as `model.spec`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from monitor.config import ModelConfig
from monitor.core.columns import Array, Columns
from monitor.core.losses import Amounts, Loss, Scores, Watched
from monitor.core.tables import Role
from monitor.core.views import WindowViews
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.mapping import Condition
from monitor.decode.values import NULL, Values
from monitor.metrics import common, outcomes, ratings
from monitor.metrics.metric import Metric, MetricSet
from monitor.stats.totals import Totals


class TaskSpec:
    """A task under one model's settings. It holds no state, and is cheap to make."""

    # Config. A key that only other tasks list is an error.
    keys: ClassVar[Sequence[str]] = ()

    # Decoding and the join.
    outputs: Mapping[str, Role]  # a prediction needs one of these fields; each becomes a column
    other_fields: Mapping[str, Role] = {}  # those that it reads besides
    list_fields: ClassVar[Sequence[str]] = ()  # where a list of one item is not just that item
    derived_columns: Sequence[str] = ()  # the other columns that `read_prediction` adds
    label_role: ClassVar[Role] = "text"
    label_columns: ClassVar[Sequence[str]] = ("label",)  # none if the task has no labels
    label_is_optional: ClassVar[bool] = False  # a prediction without its own label is unlabelled
    outcome_kind: ClassVar[str] = "event"  # of an outcome that does not say
    class_columns: ClassVar[Sequence[str]] = ()  # those that hold names of classes
    allows_elapsed: ClassVar[bool] = False  # the label may be `$elapsed`
    # List columns and their items' types, if a label is the lists of all its feedback end to end.
    # Such a pair counts when its wait ends, with or without feedback.
    gathered: ClassVar[Mapping[str, type]] = {}

    # Metrics.
    metric_sets: ClassVar[Sequence[MetricSet]]
    lead: ClassVar[str]  # the gauge to judge a model by
    shown: ClassVar[Sequence[str]] = ()  # the gauges for a one-line summary
    # The classes are [negative, positive] whatever their names, and a score is for the positive.
    has_positive_class: ClassVar[bool] = False
    by_magnitude: ClassVar[bool] = False  # its histograms hold amounts of any size, not scores

    def __init__(self, model: ModelConfig) -> None:
        self.model = model

    def check(self) -> None:
        """Raise ValueError for settings that do not suit the task."""

    def parse_label(self, text: str) -> int | float | str:
        """`default_label` as the label column holds it. Raises ValueError."""
        return text

    def meaning(self) -> dict[str, Any]:
        """The task's own settings that must not change while there is stored state."""
        return {}

    @property
    def classes(self) -> Sequence[str]:
        """The classes that are known before any event."""
        return self.model.classes or ()

    def label_fields(self, stream: str) -> Mapping[str, Role]:
        """The fields of a stream that has labels."""
        return {"label": self.label_role}

    def label_alternatives(self, stream: str) -> list[str]:
        """The fields of which a labelled event needs one."""
        return ["label"]

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        """Add the columns of `outputs`, and reject the events that break a rule."""
        raise NotImplementedError

    def read_label(self, fields: Fields, name: str, values: Values) -> Any:
        """One field as a column of labels."""
        return fields.numbers(name, values)

    def read_feedback(self, fields: Fields, columns: ColumnDraft) -> Array:
        """Add `label_columns`, and say which events have a label."""
        values = fields.get("label")
        if fields.mapping.needs_label:
            fields.require(label=values)
        columns["label"] = self.read_label(fields, "label", values)
        return ~values.are(NULL)

    def predicts(self, columns: Columns, condition: Condition) -> Array | None:
        """Which rows' decisions meet a condition on `prediction`. None tests the field itself."""
        return None

    def metrics(self, kind: str) -> list[Metric]:
        """The model's metrics of one kind of change."""
        if kind in self.model.outcome_names:
            own = ratings.METRICS if self.model.is_rating(kind) else outcomes.OF_EVENTS
            sets = [outcomes.METRICS, own]
        else:
            sets = [own for own in (*common.SETS, *self.metric_sets) if own.kind == kind]
        return [metric for own in sets for metric in own.of(self.model)]

    @classmethod
    def own_gauges(cls) -> set[str]:
        """The gauges that a model of this task may have, beyond those of every task."""
        return {name for own in cls.metric_sets for name in own.names}

    @classmethod
    def gauges(cls) -> set[str]:
        of_outcomes = outcomes.METRICS, outcomes.OF_EVENTS, ratings.METRICS
        shared = (own.names for own in (*common.SETS, *of_outcomes))
        return cls.own_gauges().union(*shared, [outcomes.CORRELATION])

    def output(self, columns: Columns) -> Array | None:
        """The number that stands for each prediction where there are no labels. NaN for none."""
        return None

    def watched(self) -> Watched:
        """What the alerts judge: losses of pairs, and fields other than features."""
        return Watched()

    def outcome_losses(self, name: str) -> Sequence[Loss]:
        """What the alerts judge of one outcome."""
        higher = self.model.outcome(name).better == "higher"
        if self.model.is_rating(name):
            return [Amounts("outcome_mean", ratings.rating, higher)]
        return [Scores("outcome_rate", _happened, 0.1, higher_is_better=higher)]

    def views(self, totals: Totals) -> WindowViews:
        """The status page's plots of one window's pairs, other than trends."""
        return WindowViews()

    def custom_arguments(self, pair: Mapping[str, Any], wants_labels: bool) -> tuple[Any, Any]:
        """The truth and the prediction for a user's metric. A prediction of None is skipped."""
        return pair["label"], pair["prediction"]


def _happened(columns: Columns) -> Array:
    happened: Array = (columns["count"] > 0) * 1.0
    return happened
