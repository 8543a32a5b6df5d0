"""From frames to message bodies, and a schema registry on loopback for those that need one."""

import base64
import contextlib
import io
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import msgspec
import polars as pl

from benchmarks.harness.scenario import Scenario
from benchmarks.peers import schemas

_SCHEMA_IDS = {("avro", "predictions"): 1, ("avro", "feedback"): 2}
_SCHEMA_IDS |= {("protobuf", "predictions"): 3, ("protobuf", "feedback"): 4}


def bodies(scenario: Scenario, stream: str, frame: pl.DataFrame) -> list[bytes]:
    frame = frame.drop("timestamp")
    if scenario.encoding in ("json", "pretty"):
        lines = frame.write_ndjson().encode().splitlines()
        return lines if scenario.encoding == "json" else list(map(msgspec.json.format, lines))
    prefix = b"\0" + _SCHEMA_IDS[scenario.encoding, stream].to_bytes(4)
    if scenario.encoding == "protobuf":
        message = schemas.protobuf_class(stream)
        return [prefix + b"\0" + message(**row).SerializeToString() for row in frame.to_dicts()]
    schema, written = fastavro.parse_schema(schemas.avro(stream)), []
    for row in frame.to_dicts():
        fastavro.schemaless_writer(buffer := io.BytesIO(), schema, row)
        written.append(prefix + buffer.getvalue())
    return written


def spoiled(body: bytes, number: int) -> bytes:
    """By turns, JSON that is cut short and JSON with a value of the wrong type."""
    if number % 2:
        return body[: len(body) // 2]
    event = msgspec.json.decode(body)
    return msgspec.json.encode(event | {"score" if "score" in event else "label": "unknown"})


class _Registry(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        status, answer = 404, {"error_code": 40403, "message": "not found"}
        for (encoding, stream), number in _SCHEMA_IDS.items():
            if self.path.partition("?")[0] == f"/schemas/ids/{number}":
                text = (
                    msgspec.json.encode(schemas.avro(stream))
                    if encoding == "avro"
                    else base64.b64encode(schemas.protobuf_file(stream).SerializeToString())
                )
                status, answer = 200, {"schemaType": encoding.upper(), "schema": text.decode()}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(msgspec.json.encode(answer))

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def registry() -> Iterator[str]:
    """Serve the schemas, and give the address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
