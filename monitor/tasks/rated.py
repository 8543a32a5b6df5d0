"""A model with no output to score, such as an LLM feature. Its quality is its outcomes."""

from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.metrics import outcomes, ratings
from monitor.tasks.base import TaskSpec


class Rated(TaskSpec):
    outputs = {}
    label_columns = ()
    outcome_kind = "rating"
    metric_sets = (ratings.METRICS, outcomes.METRICS)
    lead = ratings.MEAN
    shown = (ratings.MEAN,)

    def check(self) -> None:
        if self.model.feedback:
            raise ValueError("a rated model has no labels; list its ratings under `outcomes`")
        if not self.model.outcomes:
            raise ValueError("a rated model needs `outcomes`, such as [{name: thumbs}]")

    def read_prediction(self, fields: Fields, columns: ColumnDraft) -> None:
        """A prediction is only an id, with its version, segments and features."""


TASK = Rated
