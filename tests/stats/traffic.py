"""Simulated changes of every kind for any task, made by the task's own decoder and the join.

Each field gets the first shape of value that the task accepts.
"""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np

from monitor.catalogue.tasks import load_tasks
from monitor.config import parse_config
from monitor.core.events import FEEDBACK, PREDICTIONS, Changes, gather_changes
from monitor.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.decode import Decoder
from monitor.join import Join
from tests.decode.support import messages
from tests.stats.support import START

_ROWS = 200
_CLASSES = list("abcd")
# Settings that switch accumulators on. A task gets each one that it accepts.
OPTIONS = [
    {"outcomes": [{"name": "sale"}]},
    {"feedback": {}},
    {"segments": ["country"]},
    {"shadow": ["next"]},
    {"false_positive_rates": 0.2, "top_shares": 0.3, "fairness": {"country": "fr"}},
    {"threshold": {"old": 0.4, "next": 0.6, "": 0.5}},
    {"quantiles": {0.1: "low", 0.9: "high"}, "naive": "naive"},
]
_UNLABELLED = "-unlabelled"
_SHAPES = {
    "number": [
        lambda rng: round(rng.normal(5, 4), 1),
        lambda rng: round(rng.beta(1, 2), 2),
        lambda rng: dict(zip(_CLASSES, rng.dirichlet([1, 0.7, 0.5, 0.5]).round(2), strict=True)),
    ],
    "text": [
        lambda rng: rng.permutation(_CLASSES)[: rng.integers(1, 5)].tolist(),
        lambda rng: str(rng.choice(_CLASSES)),
        lambda rng: int(rng.integers(2)),
    ],
}


@cache
def config_for(task):
    name, unlabelled, _ = task.partition(_UNLABELLED)
    settings = {"name": "m", "task": name, "wait": "2h", "windows": ["1m", "1h", "1d", 20]}
    config = None
    for option in [*OPTIONS, *[{"feedback": "none"}] * bool(unlabelled)]:
        try:
            config = parse_config({"models": [settings | option]})
            settings |= option
        except Exception as refusal:
            assert "does not apply" in str(refusal) or "has no labels" in str(refusal), refusal
    return config


def model_for(task):
    return config_for(task).models[0]


def traffic(task, rng):
    """Some changes of each kind, from days before `START` to a little after."""
    weighted, drawn = rng.random() < 0.7, {}
    for kind, pool in _pool(task).items():
        rows = rng.integers(1, 80)
        ages = rng.choice([SECOND, MINUTE, HOUR, DAY], rows) * rng.uniform(-0.01, 2, rows)
        times, chosen = START - ages.astype(np.int64), pool[rng.integers(0, len(pool), rows)]
        columns = {**chosen.columns, "predicted_at": times - rng.integers(0, HOUR, rows)}
        if weighted:
            columns["weight"] = rng.gamma(1, 1, rows) * (rng.random(rows) < 0.9)
        drawn[kind] = Changes(times, np.ones(rows, np.int8), columns)
    return drawn


@cache
def _pool(task):
    """The longest batch of each kind of change that the join makes of simulated events."""
    model, rng, emitted = model_for(task), np.random.default_rng(0), defaultdict(list)
    join = Join(model, lambda kind, changes: emitted[kind].append(changes), lambda *_: None)
    for label, stream in model.streams:
        join.add(label, _events(task, label, stream, rng))
    join.advance(START + DAY, keep=0)
    emitted.pop(FEEDBACK, None)
    return {kind: max(gather_changes(batches), key=len) for kind, batches in emitted.items()}


def _events(task, label, stream, rng):
    model = model_for(task)
    roles = {"value": "number"}
    if label == PREDICTIONS:
        roles = {**model.spec.outputs, **model.spec.other_fields}
    if label == FEEDBACK or (label == PREDICTIONS and not (model.feedback or model.unlabelled)):
        roles |= model.spec.label_fields(label)
    decoder = Decoder(config_for(task), [(model, label, stream)])
    for shapes in product(*(_SHAPES.get(role, _SHAPES["text"]) for role in roles.values())):
        events = [
            {
                "id": int(rng.integers(_ROWS)),
                "version": str(rng.choice(["", "old", "new", "next"])),
                "country": str(rng.choice(["fr", "jp", "us"])),
                **{name: shape(rng) for name, shape in zip(roles, shapes, strict=True)},
            }
            for _ in range(_ROWS)
        ]
        [decoded] = decoder.decode(messages(events, times=[START] * _ROWS), None)
        if not decoded.rejects:
            return decoded.events
    raise AssertionError(f"the {label} of a {task} model need a shape that `_SHAPES` lacks")


TASKS = [*load_tasks(), *(task + _UNLABELLED for task in ("binary", "multilabel"))]
