"""Scores the default alerts on real streams: as they are, and with faults planted in them.

A stream is `NAME.parquet` with `timestamp` and `labelled_at` in seconds, `label`, the features, and
the outputs `healthy`, `null`, `unit` and `stale`. `NAME.json` gives the `task`, `features` and
`segments`, the feature that breaks (`key`), and the factor of its other `unit`.
"""

import json
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from river.drift import ADWIN, PageHinkley
from sklearn.metrics import roc_auc_score

from monitor.alerts.degradation import series
from monitor.config import parse_config
from monitor.core.times import SECOND
from monitor.replay import Files, replay

DAY = 86_400
WEEK = 7 * DAY
_ONSETS = 4
_FAULTS = {
    "null": "feature",
    "unit": "feature",
    "all": "gross",
    "fifth": "subtle",
    "stale": "subtle",
}
_TRAINING_DAYS = 28  # in which a peer raises nothing


class Alert(NamedTuple):
    opened: float
    closed: float
    pages: bool = True
    field: str | None = None


About = dict[str, Any]
Detector = Callable[[About, pd.DataFrame], list[Alert]]


def monitor(about: About, rows: pd.DataFrame, margin: float = series.MARGIN) -> list[Alert]:
    model = {key: about[key] for key in ("task", "features", "segments")}
    config = parse_config({"models": [{"name": "m", "feedback": {}, **model}]})
    rows = rows.assign(id=np.arange(len(rows)))
    given = list(dict.fromkeys(["id", "timestamp", *about["features"], *about["segments"]]))
    output = {"score" if about["task"] == "binary" else "prediction": rows.output}
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(series, "MARGIN", margin):
        made, labels = Path(folder, "made.parquet"), Path(folder, "labels.parquet")
        rows[given].assign(**output).to_parquet(made)
        rows[["id", "label"]].assign(timestamp=rows.labelled_at).dropna().to_parquet(labels)
        [(_, last)] = replay(config, config.models[0], Files([made], [labels]))
    return [
        Alert(i.opened / SECOND, (i.closed or np.inf) / SECOND, i.pages, i.labels.get("field"))
        for i in last.incidents
    ]


def _loss(task: str, rows: pd.DataFrame) -> float:
    if task == "regression":
        return float((rows.label - rows.output).abs().mean())
    rarer = min(rows.label.sum(), len(rows) - rows.label.sum())
    return 1 - roc_auc_score(rows.label, rows.output) if rarer >= 5 else np.nan


def three_deviations(about: About, rows: pd.DataFrame) -> list[Alert]:
    """A day's loss past the mean and three standard deviations of the first four weeks."""
    days = rows.groupby(rows.labelled_at // DAY)
    losses = pd.Series({day: _loss(about["task"], own) for day, own in days if len(own) >= 10})
    normal, rest = losses.iloc[:_TRAINING_DAYS], losses.iloc[_TRAINING_DAYS:]
    bad = rest.index[rest > normal.mean() + 3 * normal.std()]
    return [Alert((day + 1) * DAY, (day + 2) * DAY) for day in bad]


def river_detector(make: Callable[[], Any], about: About, rows: pd.DataFrame) -> list[Alert]:
    """On each pair's error, in usual errors. Only a rise alerts, and it lasts a day."""
    rows = rows.sort_values("labelled_at")
    errors = (rows.label - rows.output).abs()
    start = rows.timestamp.min() + _TRAINING_DAYS * DAY
    errors /= errors[rows.timestamp < start].mean()
    rising = errors.ewm(span=50).mean() > errors.ewm(span=1000).mean()
    detector, found = make(), []
    for time, error, rises in zip(rows.labelled_at, errors, rising, strict=True):
        detector.update(error)
        if detector.drift_detected and rises and time > start:
            found.append(Alert(time, time + DAY))
    return found


def _spells(alerts: list[Alert], end: float = np.inf) -> list[list[float]]:
    """Alerts that overlap count as one."""
    spells: list[list[float]] = []
    for opened, closed, *_ in sorted(alerts, key=lambda alert: alert.opened):
        if not spells or opened > spells[-1][1]:
            spells.append([opened, opened])
        spells[-1][1] = max(spells[-1][1], min(closed, end))
    return spells


def _first_page(alerts: list[Alert], onset: int, field: str | None) -> float:
    pages = [alert for alert in alerts if alert.pages and field in (None, alert.field)]
    return min((start for start, _ in _spells(pages) if 0 < start - onset <= WEEK), default=np.inf)


def _faults(
    about: About, rows: pd.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[str, int, pd.DataFrame]]:
    """A fault of the outputs counts only where it adds a quarter to the week's loss."""
    edges = np.linspace(
        rows.timestamp.min() + 45 * DAY, rows.timestamp.max() - 10 * DAY, _ONSETS + 1
    )
    for onset in rng.uniform(edges[:-1], edges[1:]).astype(int).tolist():
        healthy = rows[rows.timestamp < onset + WEEK]
        after = (healthy.timestamp >= onset).to_numpy()
        for fault, group in _FAULTS.items():
            bad = healthy.copy()
            if fault in rows:
                bad.loc[after, "output"] = bad[fault][after]
            else:
                dealt = after & (rng.random(len(bad)) < (0.2 if fault == "fifth" else 1))
                bad.loc[dealt, "output"] = rng.permutation(bad.output[dealt].to_numpy())
            if group == "feature":
                bad.loc[after, about["key"]] *= about["unit"] if fault == "unit" else np.nan
            was, now = (_loss(about["task"], each[after]) for each in (healthy, bad))
            if group == "feature" or now > 1.25 * was:
                yield group, onset, bad


def _score(detect: Detector, paths: list[Path], seed: int, with_fields: bool) -> list[str]:
    days, pages, paging, others = np.zeros(4)
    hours: dict[str, list[float]] = {group: [] for group in _FAULTS.values()}
    for path in paths:
        about = json.loads(path.with_suffix(".json").read_text())
        rows = pd.read_parquet(path).astype({about["key"]: float})
        rows = rows.assign(output=rows.healthy)
        healthy, end = detect(about, rows), rows.labelled_at.max()
        days += (end - rows.timestamp.min()) / DAY
        loud, lesser = (_spells([a for a in healthy if a.pages == p], end) for p in (True, False))
        pages += len(loud)
        paging += sum(stop - start for start, stop in loud) / DAY
        others += sum(stop - start for start, stop in lesser) / DAY
        for group, onset, bad in _faults(about, rows, np.random.default_rng(seed)):
            if group != "feature" or with_fields:
                field = about["key"] if group == "feature" else None
                page, anyway = (_first_page(a, onset, field) for a in (detect(about, bad), healthy))
                hours[group].append((page - onset) / 3_600 if page < anyway else np.nan)
    caught = [
        f"{np.isfinite(own).sum()} of {len(own)}, in {pd.Series(own).median():.0f} h" if own else ""
        for own in hours.values()
    ]
    rates = [f"{100 * pages / days:.2f}", f"{paging / days:.1%}"]
    return [*rates, f"{others / days:.1%}" if with_fields else "", *caught]


def report(folder: Path, names: list[str], seed: int, margins: list[float]) -> None:
    logging.disable(logging.WARNING)
    paths = [path for path in sorted(folder.glob("*.parquet")) if path.stem in names or not names]
    detectors: dict[str, Detector] = {
        "monitor": monitor,
        **{f"monitor, margin {margin:g}": partial(monitor, margin=margin) for margin in margins},
        "mean + 3 s.d.": three_deviations,
        "ADWIN": partial(river_detector, ADWIN),
        "Page-Hinkley": partial(river_detector, partial(PageHinkley, mode="up")),
    }
    print("| | pages in 100 days | time paging | lesser alerts on | feature | gross | subtle |")
    print("|---" * 7 + "|")
    for name, detect in detectors.items():
        cells = _score(detect, paths, seed, with_fields=name == "monitor")
        print("|", " | ".join([name, *cells]), "|", flush=True)
