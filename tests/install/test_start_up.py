import os
import subprocess
import sys

import pytest

from monitor.cli.process import import_http_server


def test_serving_plain_json_never_loads_polars_and_starts_without_river():
    program = """
import sys, monitor.cli, monitor.live, monitor.cluster
from tests.decode.support import decode
[event] = decode([{"id": "a", "score": 0.5, "f": "x", "g": 1}], features=["f", "g"], segments=["f"])
assert event["text.f"] == "x" and not {"polars", "river"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("trusted", [None, "/etc/ours.pem"])
def test_importing_the_server_leaves_the_trusted_certificates_as_they_were(trusted, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", trusted or "")
    if not trusted:
        monkeypatch.delenv("SSL_CERT_FILE")
    import_http_server()
    assert os.environ.get("SSL_CERT_FILE") == trusted
