import pytest

from monitor.config import parse_model
from monitor.core.errors import MonitorError
from monitor.decode import Decoder
from monitor.sources.files import chunks, read_rows

GOOD = '{"score": 0.5, "label": 1}'


def decode(path, **options):
    model = parse_model({"name": "m", "task": "binary"})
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


def test_one_json_document_is_refused_with_the_command_that_converts_it(tmp_path):
    path = tmp_path / "events.json"
    path.write_text(f"[\n{GOOD},\n{GOOD}\n]")
    with pytest.raises(MonitorError, match="one event a line with `jq -c"):
        decode(path)
