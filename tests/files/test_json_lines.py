import json
import math

import pytest

from monitor.config import parse_model
from monitor.core.errors import MonitorError
from monitor.decode import Decoder
from monitor.sources.files import chunks, read_rows

GOOD = '{"score": 0.5, "label": 1}'


def decode(path, stream=None, **options):
    model = parse_model({"name": "m", "task": "binary", "predictions": stream or {}})
    decoder = Decoder(None, [(model, *model.streams[0])], from_files=True)
    accepted, rejected = [], []
    for table in read_rows([path], decoder.columns, **options):
        [decoded] = table.decode(decoder, None)
        accepted += [decoded.position(row) for row in decoded.events.rows]
        rejected += [decoded.position(row) for group in decoded.rejects for row in group.rows]
    return accepted, sorted(rejected)


@pytest.mark.parametrize("block_bytes", [16, 2**20])
def test_bad_lines_are_rejected_alone_and_blank_ones_skipped(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", block_bytes)
    path = tmp_path / "events.log"
    too_long = GOOD.replace(" ", " " * 100)
    path.write_text("\r\n".join(["\ufeff" + GOOD, "", "{bad", " \t", too_long, " " + GOOD]))
    accepted, rejected = decode(path, longest=100)
    assert accepted == [f"{path} line 1", f"{path} line 6"]
    assert rejected == [f"{path} line 3", f"{path} line 5"]


EVENTS = [{"score": 0.5, "label": 1, "note": 'é "]}\n', "size": [math.nan]}] * 3
LAYOUTS = {
    "an array on one line": (json.dumps(EVENTS, ensure_ascii=False), [1, 1, 1]),
    "an indented array": (json.dumps(EVENTS, indent=1), [2, 10, 18]),
    "indented events": ("\n".join(json.dumps(each, indent=1) for each in EVENTS), [1, 9, 17]),
    "an array on each line": (f"{json.dumps(EVENTS[:2])}\n{json.dumps(EVENTS[2:])}", [1, 1, 2]),
    "encoded twice": ("\n".join(json.dumps(json.dumps(each)) for each in EVENTS), [1, 2, 3]),
    "an array of encoded events": (json.dumps(list(map(json.dumps, EVENTS))), [1, 1, 1]),
    "an empty array": ("[]", []),
}


@pytest.mark.parametrize("chunk_bytes", [16, 2**20])
@pytest.mark.parametrize(("text", "lines"), LAYOUTS.values(), ids=LAYOUTS)
def test_events_are_found_however_they_are_laid_out(
    tmp_path, monkeypatch, chunk_bytes, text, lines
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    (path := tmp_path / "events.log").write_text(text)
    assert decode(path) == ([f"{path} line {line}" for line in lines], [])


def test_a_broken_array_stops_at_the_line_of_the_broken_event(tmp_path):
    (path := tmp_path / "events.json").write_text(f"[\n{GOOD},\n{GOOD[:-4]}\n{GOOD}]")
    with pytest.raises(MonitorError, match="line 3: the value there is not valid JSON"):
        decode(path)


def test_an_array_stays_one_message_for_a_stream_that_reads_it_as_a_list(tmp_path):
    (path := tmp_path / "events.json").write_text(f"[{GOOD}, {GOOD}]\n")
    stream = {"rows": "$", "fields": {"score": "$row.score", "label": "$row.label"}}
    assert decode(path, stream) == ([f"{path} line 1"] * 2, [])
