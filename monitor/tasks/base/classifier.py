"""What classifiers share."""

import numpy as np

from monitor.config.model import DEFAULT_THRESHOLD
from monitor.core.columns import Array, Categories
from monitor.core.views import WindowViews
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.names import spell
from monitor.decode.values import Values
from monitor.metrics.decisions import CONFUSION, confusion_view
from monitor.metrics.probabilities import CALIBRATION, SCORES, calibration_curve
from monitor.metrics.scores import ORDER, curves
from monitor.stats.totals import Totals
from monitor.tasks.base import TaskSpec


class Classifier(TaskSpec):
    def views(self, totals: Totals) -> WindowViews:
        roc, precision_recall = curves(totals.of(ORDER), totals.of(SCORES))
        calibration = calibration_curve(totals.of(CALIBRATION))
        confusion = confusion_view(totals.of(CONFUSION))
        return WindowViews({}, roc, precision_recall, calibration, confusion)


def read_scores(fields: Fields, name: str, values: Values, offsets: Array | None = None) -> Array:
    if fields.model.score_type == "raw":
        return fields.numbers(name, values, offsets=offsets)
    fix = "; for margins or logits set `score_type: raw`"
    return fields.numbers(name, values, 0, 1, offsets, fix)


def thresholds(fields: Fields, columns: ColumnDraft) -> Array | float:
    """The lowest positive score, or that of each event's version."""
    threshold = fields.model.threshold
    if not isinstance(threshold, dict):
        return threshold
    by_version = {spell(version): cut for version, cut in threshold.items()}
    versions = columns.get("version", Categories.constant("", len(fields.view)))
    cuts = [by_version.get(spell(name), DEFAULT_THRESHOLD) for name in versions.names]
    each: Array = np.array(cuts)[versions.codes]
    return each
