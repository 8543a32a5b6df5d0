"""Simulated events in files, and the commands run on them."""

import json
import sys

import numpy as np

from monitor.cli import main

START = 1_700_000_000
COUNT = 400


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return str(path)


def scored(count=COUNT):
    """The number, score and label of each of some predictions."""
    random = np.random.default_rng(0)
    scores = random.beta(1, 2, count).round(4)
    labels = (random.random(count) < scores).astype(int)
    return list(zip(range(count), scores.tolist(), labels.tolist(), strict=True))


def options_for(model, files):
    """What `init` took as feedback, a rated model takes as outcomes."""
    later = [outcome["name"] for outcome in model.get("outcomes", ()) if "wait" not in outcome]
    return [*files[:2], *(f"--outcome={name}={files[3]}" for name in later)] if later else files


def pooled(report):
    """The values of a JSON report for all time, versions and slices."""
    values = {}
    for line in map(json.loads, report.splitlines()):
        labels = line["labels"]
        positive = ["class"] * (line["name"] == "model_predicted_rate")
        if labels.get("window") == "all" and labels.keys() <= {
            "model",
            "window",
            "k",
            "outcome",
            *positive,
        }:
            name = line["name"].removeprefix("model_")
            values[f"{name} {labels['outcome']}" if "outcome" in labels else name] = line["value"]
    return values


def run(capsys, monkeypatch, *arguments):
    """The exit status, standard output and standard error of a command."""
    monkeypatch.setattr(sys, "argv", ["monitor", *map(str, arguments)])
    try:
        main()
    except SystemExit as ended:
        return ended.code, *capsys.readouterr()
    raise AssertionError("the command did not exit")
