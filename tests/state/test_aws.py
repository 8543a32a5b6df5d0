"""Which endpoint and credentials reach S3 and MSK. Every server here is a mock on loopback."""

import json
import re
import socketserver
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest
import trustme

from monitor.core.aws import sdk_session
from monitor.core.errors import ConfigError, MonitorError
from monitor.sources.kafka import clients
from monitor.state.store import explained, open_store
from tests.services import free_port
from tests.state.support import configured

KEYS = {"access_key_id": "CONFIGURED", "secret_access_key": "secret"}


class Cloud(BaseHTTPRequestHandler):
    """S3's listing, STS's web identity and a pod's agent. Credentials last only a minute."""

    def do_GET(self):
        if self.path == "/pod":
            return self.answer(json.dumps(self.issue(self.headers["Authorization"], "Token")))
        key = re.search(r"Credential=([\w-]+)/", self.headers["Authorization"])[1]
        self.server.signed_with.append((key, self.headers["x-amz-security-token"]))
        return self.answer("<ListBucketResult></ListBucketResult>")

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        issued = self.issue(form["WebIdentityToken"][0], "SessionToken")
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in issued.items())
        result = "AssumeRoleWithWebIdentityResult"
        self.answer(f"<R><{result}><Credentials>{fields}</Credentials></{result}></R>")

    def issue(self, identity, token_name):
        expires = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        keys = {"AccessKeyId": identity, "SecretAccessKey": "secret", "Expiration": expires}
        return keys | {token_name: f"token-{identity}"}

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def cloud(monkeypatch):
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Cloud)) as server:
        server.url, server.signed_with = f"http://127.0.0.1:{server.server_port}", []
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", server.url)
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        sdk_session.cache_clear()
        yield server


@pytest.fixture(params=["web identity", "pod identity"])
def identity(request, cloud, monkeypatch, tmp_path):
    """The file that holds the pod's token."""
    (file := tmp_path / "token").write_text("first")
    if request.param == "web identity":
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(file))
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/monitor")
    else:
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(file))
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{cloud.url}/pod")
    return file


def bucket(cloud, **settings):
    s3 = {"endpoint": cloud.url, **settings}
    return open_store(configured({"state": "s3://bucket/state", "checkpoint": {"s3": s3}}))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (KEYS, ("CONFIGURED", None)),
        (KEYS | {"session_token": "own"}, ("CONFIGURED", "own")),
        ({}, ("ENVIRONMENT", "stray")),
    ],
)
def test_explicit_settings_win(cloud, monkeypatch, settings, expected):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ENVIRONMENT")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "stray")
    assert bucket(cloud, **settings).names() == set()
    assert cloud.signed_with == [expected]


def test_a_role_is_used_only_when_chosen_and_is_renewed(cloud, identity):
    with pytest.raises(ConfigError, match="access_key_id"):
        bucket(cloud)
    store = bucket(cloud, credentials="sdk")
    store.names()
    identity.write_text("second")
    store.names()
    assert cloud.signed_with == [("first", "token-first"), ("second", "token-second")]


def test_having_no_credentials_is_said_plainly(cloud):
    store = bucket(cloud, credentials="sdk")
    with pytest.raises(MonitorError, match="found no credentials"), explained(store):
        store.names()
    with pytest.raises(MonitorError, match=r"authentication: .* found no credentials"):
        clients.consumer(msk(free_port()))
    with pytest.raises(ConfigError, match="takes no keys"):
        bucket(cloud, credentials="sdk", **KEYS)


def msk(port):
    login = {"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"}
    return {"bootstrap_servers": f"127.0.0.1:{port}", **login}


class Login(socketserver.BaseRequestHandler):
    """Speaks Kafka's protocol as far as the login, which it notes and refuses."""

    def handle(self):
        with self.server.tls.wrap_socket(self.request, server_side=True) as connection:
            stream = connection.makefile("rb")
            while request := stream.read(int.from_bytes(stream.read(4))):
                key, version = int.from_bytes(request[:2]), int.from_bytes(request[2:4])
                if key == 18:  # ApiVersions, answered in version 0
                    ranges = bytes.fromhex("00000003 001200000000 001100000001 002400000000")
                    body = (35 if version else 0).to_bytes(2) + ranges
                elif key == 17:  # SaslHandshake
                    body = bytes.fromhex("0000 00000001 000b") + b"AWS_MSK_IAM"
                else:
                    self.server.logins.append(json.loads(request[request.rindex(b"{") :]))
                    body = bytes.fromhex("003a ffff 00000000")
                connection.sendall((4 + len(body)).to_bytes(4) + request[4:8] + body)


def test_an_msk_login_is_signed_with_the_role(identity, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving(socketserver.TCPServer(("127.0.0.1", 0), Login)) as broker:
        broker.tls, broker.logins = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        authority.issue_cert("127.0.0.1").configure_cert(broker.tls)
        with pytest.raises(MonitorError, match="refused the AWS_MSK_IAM login"):
            clients.consumer(msk(broker.server_address[1]) | {"ssl_cafile": tmp_path / "ca.pem"})
    login = broker.logins[0]
    assert re.fullmatch(
        r"first/\d{8}/eu-west-1/kafka-cluster/aws4_request", login["x-amz-credential"]
    )
    assert login["x-amz-security-token"] == "token-first"
