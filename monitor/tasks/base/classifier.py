"""What classifiers share."""

import logging

import numpy as np

from monitor.config.model import OTHER_VERSIONS
from monitor.core.columns import UNDECIDED, Array, Categories
from monitor.core.views import WindowViews
from monitor.decode.events import ColumnDraft
from monitor.decode.fields import Fields
from monitor.decode.names import spell
from monitor.decode.values import Values
from monitor.metrics.calibration import calibration_curve
from monitor.metrics.decisions import CONFUSION, confusion_view
from monitor.metrics.probabilities import SCORES
from monitor.metrics.scores import ORDER, curves
from monitor.stats.totals import Totals
from monitor.tasks.base import TaskSpec

log = logging.getLogger(__name__)

_NO_THRESHOLD = (
    "model %r has no accuracy or other metric of decisions for %s, since `threshold` has no cut "
    "for it. Name the version there, or add a `default`"
)
_NAMELESS = "predictions without a version"
_MOST_LOGGED = 100
_logged: dict[str, set[str]] = {}  # each model's versions


class Classifier(TaskSpec):
    def views(self, totals: Totals) -> WindowViews:
        roc, precision_recall = curves(totals.of(ORDER), totals.of(SCORES))
        calibration = calibration_curve(totals)
        confusion = confusion_view(totals.of(CONFUSION))
        return WindowViews({}, roc, precision_recall, calibration, confusion)


def read_scores(fields: Fields, name: str, values: Values, offsets: Array | None = None) -> Array:
    if fields.model.score_type == "raw":
        return fields.numbers(name, values, offsets=offsets)
    fix = "; for margins or logits set `score_type: raw`"
    return fields.numbers(name, values, 0, 1, offsets, fix)


def thresholds(fields: Fields, columns: ColumnDraft, unserved: Array) -> Array | float:
    """The lowest positive score, or that of each event's version.

    It is NaN where the map has none, and those of the `unserved` are marked as undecided.
    """
    model = fields.model
    if not isinstance(model.threshold, dict):
        return model.threshold
    by_version = {spell(version): cut for version, cut in model.threshold.items()}
    default = by_version.get(OTHER_VERSIONS, np.nan)
    versions = columns.get("version", Categories.constant("", len(fields.view)))
    cuts = np.array([by_version.get(spell(name), default) for name in versions.names])
    each: Array = cuts[versions.codes]
    if (undecided := np.isnan(each) & unserved & fields.screen.kept).any():
        columns[UNDECIDED] = undecided
        logged = _logged.setdefault(model.name, set())
        for code in np.unique(versions.codes[undecided]).tolist():
            if (name := versions.names[code]) not in logged and len(logged) < _MOST_LOGGED:
                logged.add(name)
                log.warning(_NO_THRESHOLD, model.name, f"version {name!r}" if name else _NAMELESS)
    return each
