"""Keeps a model's scrape within `limits.series`, by leaving out whole groups of series."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from monitor.core.snapshot import ModelSnapshot, Sample

# Room goes to the groups in this order, so the last are the first to be left out.
_ALWAYS, _VERSIONS, _SLICES, _CLASSES, _CONFUSIONS, _CLASSES_OF_A_PART = range(6)

_Group = tuple[int, str, str]  # kind, segment, window


def within_limit(model: ModelSnapshot) -> list[Sequence[Sample]]:
    """The unsliced and the sliced series to export. A group is kept only if it fits whole.

    Part of a group would mislead: the worst of half the slices is not the worst slice.
    """
    sections, room = [model.samples, model.sliced], model.series_limit
    if room is None or sum(map(len, sections)) <= room:
        return sections
    groups = [list(map(_group, section)) for section in sections]
    sizes, kept = Counter(chain(*groups)), set()
    for group in sorted(sizes, key=lambda group: (group[0], group[2] != "all")):
        if group[0] == _ALWAYS or sizes[group] <= room:
            kept.add(group)
            room -= sizes[group]
    return [
        [sample for sample, group in zip(section, own, strict=True) if group in kept]
        for section, own in zip(sections, groups, strict=True)
    ]


def _group(sample: Sample) -> _Group:
    labels = sample.labels
    if "window" not in labels:  # alerts and health
        return _ALWAYS, "", ""
    part = _SLICES if "segment" in labels else _VERSIONS if "version" in labels else _ALWAYS
    by_class = _CONFUSIONS if "actual" in labels else _CLASSES if "class" in labels else _ALWAYS
    kind = _CLASSES_OF_A_PART if part and by_class else part or by_class
    return kind, labels.get("segment", ""), labels["window"]
