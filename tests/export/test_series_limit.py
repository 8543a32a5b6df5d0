"""What a scrape keeps of a model with too many series."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.config import parse_model
from monitor.core.times import DAY
from monitor.decode import Decoder
from monitor.engine import Engine
from monitor.export.prometheus import Exposition
from tests.decode.support import messages
from tests.export.snapshots import snapshot


@pytest.fixture(scope="module")
def free_text():
    dice = random.Random(0)
    model = parse_model({"name": "m", "task": "multiclass", "wait": "1h", "segments": ["shop"]})
    fields = {"prediction": 200, "label": 200, "version": 3, "shop": 10}
    events = [{f: f"x{dice.randrange(n)}" for f, n in fields.items()} for _ in range(3000)]
    batch = replace(batch := messages(events), times=batch.times * 0 + DAY)
    engine = Engine(model)
    engine.add("predictions", Decoder(None, [(model, *model.streams[0])]).decode(batch, None)[0])
    engine.advance(DAY + 1)
    return engine.snapshot()


def scrape(model, limit):
    """How many series each group has, and the two gauges that count them."""
    text = Exposition().render(snapshot(replace(model, series_limit=limit))).decode()
    samples = [s for f in text_string_to_metric_families(text) for s in f.samples]
    sizes = [s.value for s in samples if s.name.startswith("monitor_series")]
    marks = {"version", "segment", "class", "actual"}
    own = [s.labels for s in samples if s.name.startswith("model_") and "window" in s.labels]
    return Counter(("+".join(sorted(marks & ls.keys())), ls["window"]) for ls in own), sizes


def test_groups_go_whole_and_the_most_detailed_first(free_text):
    whole, (total, left_out) = scrape(free_text, free_text.series_limit)
    assert (total, left_out) == (len(free_text.samples) + len(free_text.sliced), 0)
    kinds, order = {}, ["", "version", "segment", "class", "actual"]

    def room_for(wanted):
        return int(total) - sum(size for (kind, _), size in whole.items() if kind not in wanted)

    for limit in (int(total) - 1, room_for(order), room_for(order[:3]), 1500, 1):
        groups, (exported, left_out) = scrape(free_text, limit)
        assert exported + left_out == total and left_out > 0
        assert exported <= limit or limit == 1
        assert all(size == whole[group] for group, size in groups.items())
        kinds[limit] = {kind for kind, window in groups if window == "1h"}
    assert kinds[room_for(order)] == set(order)
    assert kinds[room_for(order[:3])] == set(order[:3])
    assert kinds[1] == {""}
