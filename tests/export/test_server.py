import base64
import json
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import trustme

from monitor.config.http import HttpConfig
from monitor.config.load import parse_config
from monitor.config.service import Address
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.times import MINUTE
from monitor.export.server import MOST_CONNECTIONS, serve
from tests.export.snapshots import model, snapshot

ANY_PORT = Address("127.0.0.1", 0)


@contextmanager
def serving(current=None, **http):
    current = current or snapshot()
    with serve(ANY_PORT, HttpConfig(**http), lambda: current) as address:
        yield address


def get(address, path, authorization=None, tls=None):
    request = Request(f"{'https' if tls else 'http'}://{address.host}:{address.port}{path}")
    if authorization:
        request.add_header("Authorization", authorization)
    try:
        with urlopen(request, timeout=20, context=tls) as answer:
            return answer.status, answer.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


def test_problems_fail_readiness_but_not_health():
    with serving(snapshot(problems=["topic a is missing", "disk full"])) as address:
        assert get(address, "/readyz") == (503, "topic a is missing\ndisk full\n")
        assert get(address, "/healthz")[0] == get(address, "/metrics")[0] == 200


@pytest.mark.parametrize(("minutes", "status"), [(2, 200), (6, 503)])
def test_health_fails_only_when_the_loop_is_stuck(minutes, status):
    with serving(snapshot(age=minutes * MINUTE)) as address:
        assert get(address, "/healthz")[0] == status


def test_a_busy_port_is_named_and_a_released_one_can_be_used_again():
    with serving() as address:
        get(address, "/metrics")
        with (
            pytest.raises(MonitorError, match=f"{address.port}: Address already in use"),
            serve(address, HttpConfig(), snapshot),
        ):
            pass
    with serve(address, HttpConfig(), snapshot):
        assert get(address, "/readyz") == (200, "ready\n")


def test_the_token_guards_everything_but_the_probes():
    password = "Basic " + base64.b64encode(b"anyone:s3:cret").decode()
    with serving(token="s3:cret") as address:
        for path in ("/metrics", "/", "/status.json"):
            for wrong in (None, "Bearer s3", "Bearer é", "Basic é", "Basic a", "s3:cret"):
                assert get(address, path, wrong)[0] == 401
            assert get(address, path, "Bearer s3:cret")[0] == get(address, path, password)[0] == 200
        assert get(address, "/healthz")[0] == get(address, "/readyz")[0] == 200


def test_an_empty_token_is_refused_rather_than_opening_the_port():
    with pytest.raises(ConfigError, match=r"http\.token"):
        parse_config({"http": {"token": ""}, "models": [{"name": "m", "task": "binary"}]})


def test_a_malformed_request_is_refused_without_logging_its_headers(caplog):
    with serving(token="s3cret") as address, socket.create_connection(address) as client:
        client.sendall(b"GET / HTTP/1.1\r\nAuthorization: Bearer s3cret\x01\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert not caplog.text


def test_tls(tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    with (
        serving(certificate=tmp_path / "cert.pem", key=tmp_path / "key.pem") as address,
        socket.create_connection(address),  # never starts its handshake
    ):
        assert "model_accuracy" in get(address, "/metrics", tls=trust)[1]
    with pytest.raises(ConfigError, match=r"cert\.pem"), serving(certificate=tmp_path / "cert.pem"):
        pass


def test_stuck_clients_hold_up_nothing_and_cannot_use_up_file_descriptors():
    large = snapshot(model(slices={f"{i:0500}": (1, 1) for i in range(1000)}))
    requests = (b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n", b"GET /met", b"")
    with ExitStack() as clients, serving(large) as address:
        first = clients.enter_context(socket.create_connection(address, timeout=20))
        for index in range(MOST_CONNECTIONS + 10):
            client = clients.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(address)
            client.sendall(requests[min(index % 10, 2)])
        assert get(address, "/metrics")[1].count("slice=") == 10_000
        assert get(address, "/healthz")[0] == 200
        assert first.recv(1) == b""


def test_a_slow_page_does_not_hold_up_a_scrape():
    started, finish = threading.Event(), threading.Event()

    def views():
        started.set()
        finish.wait(30)
        return {}

    with (
        serving(snapshot(replace(model(), views=views))) as address,
        socket.create_connection(address) as client,
    ):
        client.sendall(b"GET /status.json HTTP/1.1\r\nHost: x\r\n\r\n")
        assert started.wait(20)
        assert get(address, "/metrics")[0] == 200
        finish.set()


def test_only_the_chosen_model_has_its_views_made():
    other = replace(model("other", degraded=1), views=None)
    with serving(snapshot(other, model("a/b c"))) as address:
        models = json.loads(get(address, "/status.json?model=a%2Fb+c")[1])["models"]
    assert [(m["states"][0]["text"], "windows" in m) for m in models] == [
        ("degraded", False),
        ("no alerts", True),
    ]
