"""A model's own labels, which go on `monitor_model_info` and on its alerts."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from monitor.catalogue.entry import SCOPE_LABELS
from monitor.config.base import Name

_NAME = re.compile(r"(?!__|exported_)[a-zA-Z_][a-zA-Z0-9_]*")
# Prometheus, the gauges or the rules give these a meaning already.
_TAKEN = {
    *("alertname", "alertstate", "severity", "job", "instance", "le", "quantile"),
    *("model", "task", "stream", "outcome", "metric", "field", "cause", "against", *SCOPE_LABELS),
    *("fpr", "share", "reference"),
}


def label_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not a Prometheus label name, such as team or cost_centre")
    if name in _TAKEN:
        raise ValueError(f"the label {name!r} has a meaning already; choose another name")
    return name


ModelLabels = dict[
    Annotated[str, AfterValidator(label_name)], Annotated[Name, Field(min_length=1, max_length=200)]
]
