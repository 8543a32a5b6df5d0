"""The step from format 2 for the statistics. The stored samples cover whole checkpoints."""

from tests.state.support import configured, upgraded


def test_names_are_upgraded_and_held_pairs_get_their_keys_in_order(tmp_path):
    track = {"columns": ["version"], "topics": ["count", "confusion"]}
    records = {
        "about": {},
        "stats/pairs/head": {
            "floor": 1,
            "eras": [{"until": 5, "tracks": {"time.versions": track}}],
        },
        "stats/pairs/time.versions/0": {"fields": ["count.facts", "scores.loss"]},
        "newest/pairs": {"pairs": [[7, '{"version": "", "label": 1}']]},
    }
    found = upgraded(2, configured({"state": str(tmp_path)}), records)
    [epoch] = found["stats/pairs/head"]["epochs"]
    assert epoch["tracks"]["time.versions"]["accumulators"] == ["confusion", "count"]
    assert found["stats/pairs/time.versions/0"]["fields"] == ["count.rows", "scores.loss"]
    assert list(found["newest/pairs"]["pairs"][0]) == [7, '{"label": 1, "version": ""}']
