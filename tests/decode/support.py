"""Builds batches, and turns what the decoder makes of them into plain Python."""

import json
import math

import mmh3
import numpy as np

from monitor.config import parse_config
from monitor.core.columns import Categories, ClassLists, Lists, Probabilities, SparseProbabilities
from monitor.core.messages import Messages
from monitor.decode import Decoder

RECORDED = 1_700_000_000_000_000


def id_hash(text):
    return tuple(mmh3.hash64(text.encode(), signed=False))


def item_hash(text):
    return id_hash(text)[0]


def _varint(number):
    number, out = (number << 1) ^ (number >> 63), bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def _headers(pairs):
    pairs = list(pairs.items() if isinstance(pairs, dict) else pairs)
    parts = (p.encode() if isinstance(p, str) else p for pair in pairs for p in pair)
    sized = (_varint(-1) if part is None else _varint(len(part)) + part for part in parts)
    return _varint(len(pairs)) + b"".join(sized)


def messages(values, keys=None, headers=None, times=None):
    """Values are bytes, None for a tombstone, or anything else to be written as JSON."""
    count, buffer = len(values), bytearray()

    def spans(pieces):
        found = np.full((count, 2), (0, -1), np.int64)
        for row, piece in enumerate(pieces):
            if piece is not None:
                found[row] = len(buffer), len(piece)
                buffer.extend(piece)
        return found

    places = (
        spans(keys or ()),
        spans(v if v is None or isinstance(v, bytes) else json.dumps(v).encode() for v in values),
        spans(_headers(pairs or ()) for pairs in headers or ()),
    )
    times = np.array(times or [RECORDED] * count, np.int64)
    partitions, offsets = np.zeros(count, np.int32), np.arange(count)
    return Messages("t", np.frombuffer(buffer, np.uint8), *places, times, partitions, offsets)


def decoder(task="binary", stream="predictions", *, from_files=False, registry=None, **model):
    """A decoder for one stream of a model that has a feedback stream unless told otherwise."""
    models = [{"name": "m", "task": task, "feedback": {}, **model}]
    config = parse_config({"models": models, "schema_registry": registry})
    [model] = config.models
    streams = [(model, label, settings) for label, settings in model.streams if label == stream]
    return Decoder(config, streams, from_files=from_files)


def decode(values, task="binary", stream="predictions", now=None, **model):
    batch = values if isinstance(values, Messages) else messages(values)
    return results(decoder(task, stream, **model).decode(batch, now)[0], len(batch))


def decode_frame(frame, task="binary", stream="predictions", **model):
    [decoded] = decoder(task, stream, from_files=True, **model).decode_frame(frame, None, str)
    return results(decoded, len(frame))


def events(decoded):
    """Each event as a dict, without the values that stand for nothing."""
    found = decoded.events
    plain = []
    for row in range(len(found)):
        event = {name: _cell(column, row) for name, column in found.columns.items()}
        event = {name: value for name, value in event.items() if not _is_nothing(name, value)}
        plain.append({"id": tuple(found.ids[row].tolist()), "time": found.times[row], **event})
    return plain


def results(decoded, count):
    """For each message its event, its reason for being rejected, or "filtered"."""
    found = dict(zip(decoded.events.rows.tolist(), events(decoded), strict=True))
    found |= {row: reject.reason for reject in decoded.rejects for row in reject.rows.tolist()}
    rejected = sum(len(reject.rows) for reject in decoded.rejects)
    assert len(found) == len(decoded.events) + rejected == count - decoded.filtered
    found |= dict.fromkeys(decoded.filtered_rows().tolist(), "filtered")
    return [found[row] for row in range(count)]


def column(found, name):
    """One column of `results`, with reasons left in place."""
    return [each if isinstance(each, str) else each.get(name) for each in found]


def _cell(values, row):
    if isinstance(values, Categories):
        assert len(set(values.names)) == len(values.names)
        return values.names[values.codes[row]]
    if isinstance(values, Lists):
        return values.values[values.offsets[row] : values.offsets[row + 1]].tolist()
    if isinstance(values, ClassLists):
        return [values.names[code] for code in _cell(values.codes, row)]
    if isinstance(values, Probabilities | SparseProbabilities):
        pairs = zip(values.names, values[row : row + 1].dense()[0].tolist(), strict=True)
        return {name: chance for name, chance in pairs if chance and not math.isnan(chance)}
    return values[row].item()


def _is_nothing(name, value):
    usual = {"version": "", "weight": 1, "value": 0, "event_id": 0, "labelled": True}
    if name == "draw" or (name.startswith("vector.") and not value):
        return True
    if name.startswith("text."):
        return value == "__missing__"
    return value != value or value == {} or (name in usual and value == usual[name])
