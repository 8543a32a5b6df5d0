"""The joining rules, one event at a time, written to be read and not to be fast."""

from collections import defaultdict


def originals(events, same, span):
    """Drop each event that comes at most `span` after one like it. Ties go to the first row."""
    kept, last = [], {}
    for event in sorted(events, key=lambda event: event["time"]):
        key = same(event)
        if key is None or key not in last or event["time"] - last[key] > span:
            kept.append(event)
        last[key] = event["time"]
    return kept


def answers_by_prediction(predictions, answers, wait, repeats="first"):
    """Each prediction that counts, with its answers in order of time and then of row."""
    by_id = defaultdict(list)
    for answer in sorted(answers, key=lambda answer: answer["time"]):
        by_id[answer["id"]].append(answer)
    span = wait if repeats == "first" else 0
    for prediction in originals(predictions, lambda p: (p["id"], p.get("version")), span):
        near = [a for a in by_id[prediction["id"]] if abs(a["time"] - prediction["time"]) <= wait]
        yield prediction, near


def pairs(predictions, labels, wait, repeats="first", default=None, grace=0):
    """Each pair as the prediction's fields with `label` and the time it is counted `at`."""
    for prediction, near in answers_by_prediction(predictions, labels, wait, repeats):
        if default is not None:
            if near or prediction.get("defaultable", True):
                label = near[-1]["label"] if near else default
                yield prediction | {"label": label, "at": prediction["time"] + wait + grace}
        elif near:
            at = max(prediction["time"], near[0]["time"])
            yield prediction | {"label": near[-1]["label"], "at": at}
