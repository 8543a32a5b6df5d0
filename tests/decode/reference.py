"""The decoding rules in plain Python, for one JSON message at a time."""

import json
import math
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np

from tests.decode.support import RECORDED, id_hash, item_hash

BINARY = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}


class Refused(Exception):
    pass


def read(message, task, stream, model):
    """What `support.results` should give. `model` holds the settings that the tests vary."""
    try:
        return _read(message, task, stream, model)
    except Refused as refusal:
        return str(refusal)


def _check(holds, reason):
    if not holds:
        raise Refused(reason)


def _clean(node):
    if isinstance(node, str):
        return node.encode(errors="backslashreplace").decode() or None
    if isinstance(node, dict):
        return {_clean(key): _clean(value) for key, value in node.items()}
    return [_clean(item) for item in node] if isinstance(node, list) else node


def _opened(value):
    try:
        inner = json.loads(value) if isinstance(value, str) else None
    except ValueError:
        return value
    return _clean(inner) if isinstance(inner, list | dict) else value


def _spelling(value, trim=True):
    if value is None or value != value or isinstance(value, list | dict):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value)
    return text.split(".")[0] if trim and re.fullmatch(r"-?(0|[1-9][0-9]*)\.0+", text) else text


def _name(value, trim=True):
    _check(not isinstance(value, list | dict), "wrong_type")
    return _spelling(value, trim)


def _keys(values):
    _check(all(_name(value) or value is not None for value in values), "wrong_type")
    _check(all(abs(v) < 2**53 for v in values if isinstance(v, float)), "out_of_range")
    return [_spelling(value) for value in values]


def _float(value):
    if isinstance(value, str):
        plain = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf", value, re.I | re.A)
        return float(value) if plain else None
    return float(value) if type(value) in (int, float) else None


def _numbers(values, low=-1e30, high=1e30):
    floats = [_float(value) for value in values]
    _check(None not in floats, "wrong_type")
    _check(all(low <= number <= high for number in floats), "out_of_range")
    return floats


def _number(value, absent=None, low=-1e30, high=1e30):
    return absent if value is None else _numbers([value], low, high)[0]


def _time(value):
    if (number := _float(value)) is not None:
        _check(0 <= number < 2**63, "bad_timestamp")
        exact = Fraction(int(value) if str(value).isdecimal() else number)
        scale = next((s for top, s in ((1e11, 10**6), (1e14, 1000), (1e17, 1)) if exact < top), 0)
        return round(exact * scale) if scale else int(exact) // 1000
    _check(isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value), "bad_timestamp")
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise Refused("bad_timestamp") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)


def _class(value, task, model):
    name = _name(value)
    if value is None:
        return None
    if task == "binary":
        _check(name.lower() in BINARY, "unknown_class")
        return BINARY[name.lower()]
    _check(name in model["classes"] if "classes" in model else name, "unknown_class")
    return name


def _probabilities(given, model):
    if isinstance(given, list):
        _check(len(given) == len(model.get("classes", [])) > 0, "wrong_type")
        return dict(zip(model["classes"], _numbers(given, 0, 1), strict=True))
    _check(isinstance(given, dict) and given, "wrong_type")
    scores = _numbers(list(given.values()), 0, 1)
    _check(None not in given, "unknown_class")
    names = [_class(name, "multiclass", model) for name in given]
    by_name = dict(zip(names, scores, strict=True))
    return {name: by_name.get(name, 0) for name in model.get("classes") or sorted(by_name)}


def _prediction(get, task, model):
    event = {}
    if version := _name(get("version"), trim=False):
        event["version"] = version
    if (weight := _number(get("weight"), 1, low=0)) != 1:
        event["weight"] = weight
    served = None if task == "ranking" else get("prediction")
    if task == "binary":
        _check(get("score") is not None or served is not None, "missing_field")
        if (score := _number(get("score"), None, 0, 1)) is not None:
            event |= {"score": score, "prediction": int(score >= 0.5)}
        if served is not None:
            event["prediction"] = _class(served, task, model)
    elif task == "multiclass":
        event["prediction"] = _class(served, task, model)
        _check(get("probabilities") is not None or served is not None, "missing_field")
        if get("probabilities") is not None:
            chances = _probabilities(_opened(get("probabilities")), model)
            if any(chances.values()):
                event["probabilities"] = {name: p for name, p in chances.items() if p}
            if served is None:
                _check(any(chances.values()), "out_of_range")
                event["prediction"] = max(chances, key=chances.get)
    elif task == "regression":
        _check(served is not None, "missing_field")
        event["prediction"] = _number(served)
    else:
        _check(get("items") is not None, "missing_field")
        _check(isinstance(items := _opened(get("items")), list), "wrong_type")
        event["items"] = [item_hash(key) for key in _keys(items)]
    event["segment.place"] = _name(None if get("place") == "nan" else get("place")) or "__missing__"
    feature = get("feature")
    if isinstance(listed := _opened(feature), list) and listed and type(listed[0]) in (int, float):
        event["vector.feature"] = [np.float32(_float(item)).item() for item in listed]
    elif (number := _float(feature)) is not None:
        event |= {"number.feature": number} if abs(number) <= 1e30 else {}
    elif text := _spelling(feature):
        event["text.feature"] = text
    return event


def _feedback(get, task, model):
    if task != "ranking":
        _check((label := get("label")) is not None, "missing_field")
        return {"label": _number(label) if task == "regression" else _class(label, task, model)}
    one, many = get("item"), _opened(get("items"))
    _check(one is not None or many is not None, "missing_field")
    _check(many is None or isinstance(many, list | dict), "wrong_type")
    grade = _number(get("relevance"), 1, low=0)
    single = [] if one is None else _keys([one])
    judged = _keys(list(many or ())) + single
    grades = _numbers(list(many.values()), 0) if isinstance(many, dict) else []
    grades += [grade] * (len(judged) - len(grades))
    return {"judged": [item_hash(key) for key in judged], "relevance": grades}


def _read(message, task, stream, model):
    _check(message, "empty")
    try:
        document = _clean(json.loads(message.decode()))
    except ValueError:
        raise Refused("unreadable") from None
    _check(isinstance(document, dict | list), "unreadable")
    settings = model[stream]

    def get(name):
        node = document
        for step in settings.get("fields", {}).get(name, name).split("."):
            node = _opened(node)
            node = node.get(step) if isinstance(node, dict) else None
        classes = ("label", "prediction") if task != "regression" else ()
        if name in ("label", "item", "items", "timestamp", *classes) and str(node) == "nan":
            return None
        if name in ("item", *classes) and isinstance(node, str):
            _check(isinstance(_opened(node), str), "wrong_type")
        if name == "label" and "classes" in model and node in ([1, 0, 0], [0, 1, 0], [0, 0, 1]):
            return model["classes"][node.index(1)]
        return node

    for name, wanted in settings.get("where", {}).items():
        _check(_spelling(get(name)) in wanted, "filtered")
    _check(get("id") is not None, "missing_field")
    event = {"id": id_hash(_keys([get("id")])[0]), "time": RECORDED}
    if "timestamp" in settings.get("fields", {}):
        _check(get("timestamp") is not None, "missing_field")
        event["time"] = _time(get("timestamp"))
        _check(
            0 <= event["time"] < datetime(2200, 1, 1, tzinfo=UTC).timestamp() * 1e6, "bad_timestamp"
        )
    event |= (_prediction if stream == "predictions" else _feedback)(get, task, model)
    assert not any(isinstance(value, float) and math.isnan(value) for value in event.values())
    return event
