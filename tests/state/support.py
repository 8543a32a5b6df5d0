import itertools
from dataclasses import replace

import numpy as np

from monitor.config import parse_config
from monitor.core.parts import Part, nest, unnest
from monitor.state import Checkpoints, model_folder
from monitor.state.filenames import manifest_name
from monitor.state.history import History
from monitor.state.store import open_store, shard_store

MODELS = [{"name": "fraud", "task": "binary"}, {"name": "eta/eu", "task": "regression"}]


def configured(settings):
    return parse_config({"models": MODELS} | settings)


def small(value, size=4):
    return Part(f"r{value}", lambda: {"values": np.full(size, value)})


def sealed(value, size=1000, adopt=lambda record: None):
    return small(value, size)._replace(adopt=adopt)


def generation(number):
    """A whole state that shares no file with another generation."""
    return {"models/fraud/counts": small(number), f"models/fraud/run{number}": sealed(number)}


def write(checkpoints, parts):
    checkpoints.begin(parts)
    return checkpoints.poll(wait=True)


def store(config, *states, shard=None):
    with Checkpoints.open(config, shard) as checkpoints:
        checkpoints.load()
        for parts in states:
            assert write(checkpoints, parts)


def values(parts):
    """Parts, saved or not, as plain lists."""
    records = {n: p.read() if isinstance(p, Part) else p.record for n, p in parts.items()}
    return {name: record["values"].tolist() for name, record in records.items()}


def stored(config, shard=None):
    with Checkpoints.open(config, shard) as checkpoints:
        return values(checkpoints.load())


def health(checkpoints, name):
    return {sample.name: sample.value for sample in checkpoints.health()}[f"monitor_{name}"]


def files(config, suffix=""):
    return sorted(name for name in open_store(config).names() if name.endswith(suffix))


def flip(path, position=-1):
    with path.open("r+b") as file:
        content = bytearray(file.read())
        content[position] ^= 1
        file.seek(0)
        file.write(content)


def interrupt(patch, calls, moment, fault):
    """Run `fault` at the given one of the moments before and after each call."""
    moments, struck = itertools.count(), []

    def reach():
        if next(moments) == moment:
            struck.append(moment)
            fault()

    def wrapped(real):
        def call(*arguments):
            reach()
            result = real(*arguments)
            reach()
            return result

        return call

    for owner, name in calls:
        patch.setattr(owner, name, wrapped(getattr(owner, name)))
    return struck


def store_as(format, config, parts, shard=None):
    """Store parts as the release that wrote this format would have."""
    store(config, parts, shard=shard)
    root = open_store(config)
    place = root if shard is None else shard_store(root, shard)
    manifest = next(History(place).stored())
    place.delete([manifest_name(manifest.number)])
    place.create(manifest_name(manifest.number), replace(manifest, format=format).encode())


def upgraded(format, config, records, shard=None):
    """The records of the config's first model, as they load from a checkpoint of this format."""
    folder = model_folder(config.models[0].name)
    parts = {name: Part("old", record.copy) for name, record in records.items()}
    store_as(format, config, nest(folder, parts), shard)
    with Checkpoints.open(config, shard) as checkpoints:
        return {name: part.record for name, part in unnest(folder, checkpoints.load()).items()}
