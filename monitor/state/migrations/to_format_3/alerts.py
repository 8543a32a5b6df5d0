"""The alerts kept one frozen level for each metric. It becomes the level that they start from.

Format 2 had no counts by kind of prediction, so those are learned from the traffic to come.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monitor.core.columns import Array, offsets_of
from monitor.core.parts import Record
from monitor.core.times import NEVER
from monitor.state.migrations import StoredModel

# Each task's metrics in their stored order, with the test that watches each now.
_TESTS = {
    "binary": {
        "accuracy": "accuracy/0",
        "precision": "accuracy/1",
        "recall": "accuracy/2",
        "roc_auc": "order/0",
    },
    "multiclass": {"accuracy": "accuracy/0"},
    "regression": {"mae": "mae/0"},
    "ranking": {"ndcg": "ndcg/0"},
}
_COUNT, _TOTAL, _OPEN, _BEGAN, _INCIDENTS = 0, 1, 21, 22, 25  # in the state of a metric
_DRIFTED, _DRIFTS, _REFERENCE = 0, 7, 48  # in the state of a field, and among its counts
_OLD_ZERO, _OLD_ABSENT = 1 << 19, 1 << 20
_ZERO, _ABSENT, _TEXT, _NO_SCORE = 1 << 40, 1 << 41, (1 << 41) + 64, 643
_POINTS = 64  # that stand for the values of one bin
_SUMMARY = "This incident was open when the monitor was upgraded."


def upgrade(model: StoredModel) -> None:
    records = model.records
    old = {name[6:]: records.pop(name) for name in list(records) if name.startswith("judge/")}
    meaning = records["about"].get("meaning", {})
    if old:
        records |= {f"alerts/{name}": record for name, record in _evaluator(old)}
    if steps := records.pop("evidence/open", None):
        about = {"watermark": steps["clock"], "judged": steps["judged"]}
        records["steps/open"] = {**_steps(steps, meaning), **about}
    for name, record in list(records.items()):
        if name.startswith("unjudged/") and "tallies" in record:
            about = {key: record[key] for key in ("opened_at", "retired")}
            records[name] = {**_steps(record, meaning), **about}


def _evaluator(old: dict[str, Record]) -> Iterator[tuple[str, Record]]:
    about = old["about"]
    step, _, task, *_ = about["settings"]
    unknown = {"threshold": None, "decided_from": NEVER, "paused": False}
    yield "about", {"watermark": about["clock"], **unknown, **about}

    levels, found = [], []
    fields: dict[str, Any] = {}
    for labels, test, count, began, level in _series(old["degradation"], task):
        found.append(("degraded", labels, test, count, began))
        if level is not None and (began is not None or len(labels) == 1):
            place = labels.get("segment", ""), labels.get("slice")
            levels.append([test, *place, level, began is not None])
    for part, record in old.items():
        if part.startswith("drift/") and record["counts"].size:
            name, state = part.split("/", 2)[2], record["state"]
            began = about["clock"] // step if state[_DRIFTED] else None
            found.append(("drifted", {"field": name}, f"field.{name}/drift", state[_DRIFTS], began))
            keys, counts = _values(record, name == "score" and about["settings"][3] != "raw")
            fields |= {f"{name}.keys": keys, f"{name}.counts": counts}
            fields[f"{name}.drifted"] = began is not None
    yield "given", {"levels": levels, **fields}

    opened = [
        [[kind, labels, int(began) * step, about["clock"], None, _SUMMARY], [test]]
        for kind, labels, test, _, began in found
        if began is not None
    ]
    totals = [[kind, labels, int(count)] for kind, labels, _, count, _ in found if count]
    yield "incidents", {"past": [], "open": opened, "counts": totals}
    if estimates := old.get("estimates"):
        yield "estimates", _estimates(estimates, step)


def _series(record: Record, task: str) -> Iterator[tuple[Any, ...]]:
    """The labels, test, number of incidents, start of the open one and normal value of each."""
    for (column, name), metrics in zip(record["series"], record["state"], strict=True):
        if column == "version":  # a version is now judged against another, not against the past
            continue
        scope = {"segment": column.removeprefix("segment."), "slice": name} if column else {}
        for (metric, test), own in zip(_TESTS[task].items(), metrics, strict=True):
            level = None
            if own[_COUNT]:
                loss = float(own[_TOTAL] / own[_COUNT])
                level = loss * record["cap"] if metric == "mae" else 1 - loss
            began = own[_BEGAN] if own[_OPEN] and level is not None else None
            yield {"metric": metric, **scope}, test, own[_INCIDENTS], began, level


def _numbers(codes: Array) -> Array:
    bits = ((codes - _OLD_ZERO) << 12).astype(np.int32)
    return np.asarray((bits ^ bits >> 31 & 0x7FFFFFFF).view(np.float32), float)


def _values(record: Record, of_odds: bool) -> tuple[Array, Array]:
    """Keys and counts that fill a field's bins as its reference did."""
    counts, cuts, common = record["counts"][_REFERENCE], record["cuts"], record["common"]
    if len(counts) == 3:  # a decision or a label
        numbers, shares, text, others = np.arange(2.0), counts[:2], common, np.zeros(1)
    else:
        edges = np.concatenate([cuts[:1], cuts, cuts[-1:] + 1]) if len(cuts) else np.zeros(2, int)
        edges[0] -= len(cuts) > 0
        spread = np.arange(_POINTS) / _POINTS * np.diff(edges)[:, None]
        numbers = _numbers((edges[:-1, None] + spread).astype(np.int64).ravel())
        with np.errstate(invalid="ignore"):
            numbers = np.nan_to_num(numbers / (1 + numbers), nan=1) if of_odds else numbers
        shares = counts[: len(cuts) + 1].repeat(_POINTS) / _POINTS
        rare = np.setdiff1d(record["known"], common)
        text = np.append(common, rare)
        others = np.append(counts[len(cuts) + 1 : -2], np.full(len(rare), counts[-2]) / len(rare))
    sizes = (np.abs(numbers).view(np.int64) + (1 << 19) >> 20) - ((1023 - 127) << 32)
    keys = _ZERO + np.where(numbers < 0, -1, 1) * sizes.clip(0, _ZERO - 1)
    keys = np.concatenate([keys, [_ABSENT], _TEXT + (text - _OLD_ABSENT - 1) % (1 << 16)])
    whole = np.diff(np.append(shares, others).cumsum().round(), prepend=0)
    return keys[whole > 0], whole[whole > 0]


def _estimates(record: Record, step: int) -> Record:
    memory = record["memory"]
    return {
        "classes": [],
        "crowded": False,
        **record,
        "memory": np.concatenate([memory, np.zeros_like(memory[:, :1])], axis=1),
        "arrivals/first": None,
        "arrivals/made": 0,
        "arrivals/settled": True,
        "arrivals/scores": np.zeros((2, _NO_SCORE + 1)),
        "arrivals/ages": np.zeros((2, 3)),
        "burst/length": step,
        "burst/tables": [],
    }


def _steps(record: Record, meaning: Record) -> Record:
    """A classifier's scores carry over. The rest of a step that is not over cannot be recast."""
    task, raw = meaning.get("task"), meaning.get("score_type") == "raw"
    new: dict[str, Any] = {"length": record["length"], "tables": []}
    for index, (name, names) in enumerate(record["tallies"]):
        scored = name in ("predictions", "pairs", "classes.predictions", "classes.pairs")
        if not scored or task not in ("binary", "multiclass"):
            continue
        cells, counts = (record[f"{of}{index}"].astype(np.int64) for of in ("cells", "counts"))
        steps = np.repeat(record[f"steps{index}"], np.diff(record[f"offsets{index}"]))
        keys = _scores(cells >> 2 & (1 << 21) - 1, raw) << 13 | cells & 3
        rows, places = np.unique([steps, cells >> 23, keys], axis=1, return_inverse=True)
        numbers, lengths = np.unique(rows[0], return_counts=True)
        totals = np.bincount(places.ravel(), counts).astype(np.int64)
        arrays = numbers, offsets_of(lengths), rows[1], rows[2], totals
        named = zip(("steps", "offsets", "groups", "keys", "counts"), arrays, strict=True)
        new |= {f"{of}{len(new['tables'])}": array for of, array in named}
        new["tables"].append(
            ["loss.accuracy" if (name, task) == ("pairs", "binary") else name, names]
        )
    return new


def _scores(codes: Array, raw: bool) -> Array:
    values = _numbers(codes.clip(max=_OLD_ABSENT - 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        quarters = np.floor(4 * np.log2(np.abs(values)))
    if raw:
        found = 321 + np.sign(values) * (quarters.clip(-160, 160) + 161).clip(max=320)
    else:
        found = quarters.clip(-65, 64) + 65
    return np.where(codes == _OLD_ABSENT, _NO_SCORE, found).astype(np.int64)
