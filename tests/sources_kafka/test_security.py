"""One real broker with a listener for each way in."""

import base64
import json
import re
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from monitor.config import parse_config
from monitor.core.events import Rejects
from monitor.sources.kafka import DeadLetters, sample_topic
from tests.services import Broker, require

SECRET = "correct-horse"
WRONG = "battery-staple"
MODULES = "org.apache.kafka.common.security"
LOGINS = {
    "plain": f'{MODULES}.plain.PlainLoginModule required user_me="{SECRET}" user_guest="{SECRET}";',
    "scram-sha-256": f"{MODULES}.scram.ScramLoginModule required;",
    "scram-sha-512": f"{MODULES}.scram.ScramLoginModule required;",
    "oauthbearer": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required;",
}
VALUE = bytes(range(256)) * 8000  # spans many TLS records


def token(lifetime=600):
    """Unsigned, which Kafka's default validator accepts."""
    parts = [
        {"alg": "none"},
        {"sub": "me", "iat": time.time() - 900, "exp": time.time() + lifetime},
    ]
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secrets"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    for name, identity, lock in [
        ("broker", "127.0.0.1", serialization.NoEncryption()),
        ("client", "client.test", serialization.BestAvailableEncryption(SECRET.encode())),
    ]:
        issued = authority.issue_cert(identity)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        chain = issued.cert_chain_pems[0].bytes()
        (folder / f"{name}.pem").write_bytes(key.private_bytes(pem, pkcs8, lock) + chain)
    (folder / "token").write_text(token() + "\n")
    return folder


@pytest.fixture(scope="module")
def broker(files):
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": ",".join(LOGINS).upper(),
        **{f"listener.name.login.{name}.sasl.jaas.config": jaas for name, jaas in LOGINS.items()},
        "listener.name.bare.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.bare.plain.sasl.jaas.config": LOGINS["plain"],
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "BARE": "SASL_PLAINTEXT"}
    with require(Broker, files / "kafka", settings=settings, listeners=listeners) as broker:
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            kind = admin.ScramCredentialInfo(mechanism, 4096)
            user = admin.UserScramCredentialUpsertion("me", kind, SECRET.encode())
            broker.admin.alter_user_scram_credentials([user])["me"].result()
        broker.produce(broker.create_topic("events"), [VALUE])
        yield broker


@pytest.fixture
def settings(broker, files):
    def validated(listener, given, host="127.0.0.1"):
        kafka = {"bootstrap_servers": f"{host}:{broker.ports[listener]}", **given}
        models = [{"name": "m", "task": "binary"}]
        return parse_config({"kafka": kafka, "models": models}, files).kafka

    return validated


TLS = {"security_protocol": "SSL", "ssl_cafile": "ca.pem"}
MUTUAL = TLS | {"ssl_certfile": "client.pem", "ssl_password": SECRET}
OAUTH = TLS | {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}


def login(mechanism, password=SECRET, user="me", tls=True):
    layer = (
        TLS | {"security_protocol": "SASL_SSL"} if tls else {"security_protocol": "SASL_PLAINTEXT"}
    )
    user = {"sasl_plain_username": user, "sasl_plain_password": password}
    return layer | user | {"sasl_mechanism": mechanism}


WAYS_IN = {
    "tls": ("TLS", TLS),
    "mutual tls": ("MUTUAL", MUTUAL),
    "plain": ("LOGIN", login("PLAIN")),
    "plain without tls": ("BARE", login("PLAIN", tls=False)),
    "scram 256": ("LOGIN", login("SCRAM-SHA-256")),
    "scram 512": ("LOGIN", login("SCRAM-SHA-512")),
    "token": ("LOGIN", OAUTH | {"sasl_oauth_token": token(86_400)}),
    "token file": ("LOGIN", OAUTH | {"sasl_oauth_token_file": "token"}),
}
REFUSALS = {
    "unknown authority": ("TLS", TLS | {"ssl_cafile": "other-ca.pem"}, "TLS with .* verify failed"),
    "missing file": ("TLS", TLS | {"ssl_cafile": "absent.pem"}, "TLS: cannot use `ssl_cafile`"),
    "locked key": ("MUTUAL", MUTUAL | {"ssl_password": WRONG}, "TLS: cannot use `ssl_certfile`"),
    "no certificate": ("MUTUAL", TLS, "TLS with"),
    "no tls": ("TLS", {}, "check `security_protocol`"),
    "no login": ("BARE", {}, "check `security_protocol`"),
    "needless tls": ("PLAINTEXT", TLS, "TLS with"),
    "plain": ("LOGIN", login("PLAIN", WRONG), "authentication failed: .* refused"),
    "scram": ("LOGIN", login("SCRAM-SHA-256", WRONG), "authentication failed: .* refused"),
    "mechanism": ("BARE", login("SCRAM-SHA-256", tls=False), "does not offer SCRAM-SHA-256"),
    "old token": ("LOGIN", OAUTH | {"sasl_oauth_token": token(-600)}, "authentication failed"),
    "no token": ("LOGIN", OAUTH | {"sasl_oauth_token_file": "absent"}, "cannot get an OAuth token"),
}


@pytest.mark.parametrize(("listener", "given"), WAYS_IN.values(), ids=WAYS_IN)
def test_it_reads_through(settings, watch, listener, given):
    assert watch(settings(listener, given), ["events"]).read(1) == [VALUE]


@pytest.mark.parametrize(("listener", "given", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_names_its_cause_and_no_secret(settings, watch, caplog, listener, given, cause):
    reading = watch(settings(listener, given), ["events"])

    problem = reading.problem()

    assert re.search(cause, problem), problem
    assert caplog.messages == [problem]
    assert not any(secret in problem for secret in (SECRET, WRONG, "eyJ"))
    assert reading.health("kafka_up") == 0


def test_the_brokers_name_is_checked(settings, watch):
    reading = watch(settings("TLS", TLS, host="localhost"), ["events"])

    assert "Hostname mismatch" in reading.problem()


def test_a_token_comes_from_a_client_credentials_endpoint(settings, watch):
    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            known = self.headers["Authorization"].split()[1] == basic
            granted = known and form == b"grant_type=client_credentials&scope=kafka"
            self.send_response(200 if granted else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token()} if granted else {}).encode())

    basic = base64.b64encode(f"me:{SECRET}".encode()).decode()
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        given = OAUTH | {
            "sasl_oauth_token_url": f"http://127.0.0.1:{server.server_port}/token",
            "sasl_oauth_client_id": "me",
            "sasl_oauth_scope": "kafka",
        }
        good, bad = (
            watch(settings("LOGIN", given | {"sasl_oauth_client_secret": secret}), ["events"])
            for secret in (SECRET, WRONG)
        )
        assert good.read(1) == [VALUE]
        assert "cannot get an OAuth token: HTTP Error 401" in bad.problem()
        server.shutdown()


def test_a_token_file_that_is_renewed_is_read_again(settings, files, watch):
    (files / "rotated").write_text(token(-600))
    reading = watch(settings("LOGIN", OAUTH | {"sasl_oauth_token_file": "rotated"}), ["events"])
    reading.problem()

    (files / "rotated").write_text(token())

    assert reading.read(1) == [VALUE]


@pytest.mark.parametrize("granted", ["WRITE", "ALTER_CONFIGS"], ids=["listed", "hidden"])
def test_a_topic_that_may_not_be_read_is_named_while_the_rest_are(broker, settings, watch, granted):
    topic = broker.create_topic()
    rule = admin.AclBinding("TOPIC", topic, "LITERAL", "User:guest", "*", granted, "ALLOW")
    broker.admin.create_acls([rule])[rule].result()
    broker.produce(broker.create_topic(), [b"once this is stored, the rule has been applied"])

    reading = watch(settings("LOGIN", login("PLAIN", user="guest")), [topic, "events"])

    assert reading.problem() == f"authorisation failed: topic {topic} may not be read"
    reading.until(lambda: reading.rows)
    assert [reading.health("topic_up", topic=name) for name in (topic, "events")] == [0, 1]


def test_dead_letters_log_in_the_same_way(broker, settings, watch):
    secure, dead = settings("LOGIN", login("SCRAM-SHA-512")), broker.create_topic()
    [messages] = sample_topic(secure, "events", 1, newest=True)

    with closing(DeadLetters(secure, dead)) as letters:
        letters.send(
            messages, [Rejects("unreadable", "not JSON", np.arange(1))], "m", "predictions"
        )
        assert watch(secure, [dead]).read(1) == [VALUE]
