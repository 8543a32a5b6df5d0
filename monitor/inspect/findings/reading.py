"""Findings about one stream: events that are filtered, rejected or lack a field."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator

from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.inspect.fields import examples
from monitor.inspect.findings.finding import Finding
from monitor.inspect.presets import find_envelope
from monitor.inspect.streams import RejectGroup, SampledStream

_STRAY_REJECTS = 0.01  # up to this share, rejects are bad messages and not bad settings


def reading_findings(stream: SampledStream) -> Iterator[Finding]:
    model, settings = stream.model, stream.settings
    if stream.filtered and stream.filtered == stream.total:
        seen = "".join(
            f"; `{path}` is {examples(stream.fields[path].texts, 6)}"
            if path in stream.fields
            else f"; there is no `{path}`"
            for path in settings.where
        )
        text = f"{stream.label}: every event is filtered out{seen}"
        yield Finding(text, "correct `where`", serious=stream.label in (PREDICTIONS, FEEDBACK))
    if not settings.preset and (envelope := find_envelope(stream.config, stream.origin)):
        paths = [str(path) for path in settings.fields.values()]
        text = f"{stream.label}: its events are in a `{envelope}` envelope"
        fix = f"set `preset: {envelope}`, and give paths within the row"
        yield Finding(text, fix, not stream.accepted or any(p.startswith("schema.") for p in paths))
    faults = stream.rejected.copy()
    if stream.accepted and (pending := _unlabelled(stream)):
        count = sum(faults.pop(detail) for detail in pending)
        yield Finding(f"{stream.label}: {count:,} have no label, and are left out", serious=False)
    many = faults.total() > _STRAY_REJECTS * (stream.total - stream.filtered)
    for detail, _ in faults.most_common():
        yield _rejection(stream, stream.rejects[detail], many)
    optional = [*model.segment_fields, *model.features] if stream.label == PREDICTIONS else []
    optional += [name for name in ("version", "weight", "value") if settings.fields.get(name)]
    for name in dict.fromkeys(optional) if stream.accepted else ():
        if not stream.has(name):
            yield Finding(f"{stream.label}: no event has `{name}`", _where_is(stream, name))


def _unlabelled(stream: SampledStream) -> list[str]:
    """The rejects of rows whose label is not known yet, which most exports have."""
    missing = (group for group in stream.rejects.values() if group.reason == "missing_field")
    return [group.detail for group in missing if group.detail.startswith("`label`")]


def _rejection(stream: SampledStream, group: RejectGroup, serious: bool) -> Finding:
    fault, _, fix = group.detail.partition("; ")
    first = stream.batches[group.table].position(group.rows[0])
    if named := re.match(r"`(\w+)`", fault):
        if group.reason == "missing_field" and serious:
            fix = _where_is(stream, named[1])
        elif found := stream.texts_of(group, named[1]):
            fault += f", such as {examples(found)}"
        if group.reason == "unknown_class" and (seen := Counter(stream.texts(named[1]))):
            fix = fix or "list the classes as events spell them"
            fix += f": events have {examples(seen, 8)}"
    count = stream.rejected[group.detail]
    return Finding(f"{stream.label}: {count:,} rejected: {fault} (first at {first})", fix, serious)


def _where_is(stream: SampledStream, name: str) -> str:
    given = stream.settings.fields.get(name, name)
    paths = {path.lower(): path for path in stream.fields}
    close = difflib.get_close_matches(str(given).lower(), paths, n=1)
    close = close or [path for path in paths if name.lower() in path]
    fix = f"set `fields: {{{name}: {paths[close[0]]}}}`" if close else "map it under `fields`"
    if name == "label" and not close and stream.label == PREDICTIONS:
        fix += ", add a `feedback` stream, or if there are no labels set `feedback: none`"
    elif name == "label" and not close:
        fix += ", or if each event means one label, set `constants: {label: 1}` and `default_label`"
    return f"{fix}; events have {examples(stream.fields, 20)}"
