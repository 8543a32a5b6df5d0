import subprocess
import sys

import pytest
from kafka import KafkaConsumer

from monitor.config import parse_config
from monitor.config.kafka import _TYPES, PYTHON_OBJECTS
from monitor.core.errors import ConfigError

MODELS = [{"name": "m", "task": "binary"}]
LOGIN = {"security_protocol": "SASL_SSL", "sasl_plain_password": "hunter2"}


def parse(settings, *folder):
    return parse_config({"kafka": settings, "models": MODELS}, *folder).kafka


def test_the_settings_are_the_librarys_and_those_for_oauth():
    known = {*_TYPES, *PYTHON_OBJECTS.split()}

    assert known >= set(KafkaConsumer.DEFAULT_CONFIG)
    assert all(key.startswith("sasl_oauth_") for key in known - set(KafkaConsumer.DEFAULT_CONFIG))


def test_text_from_variables_takes_the_settings_type(tmp_path):
    given = {
        "bootstrap_servers": "a:1, [::1]:2",
        "group_id": 7,
        "fetch_max_bytes": "1000",
        "api_version": "2.3",
        "security_protocol": "SSL",
        "ssl_check_hostname": "false",
        "ssl_cafile": "ca.pem",
        "sasl_mechanism": "",
    }

    assert parse(given, tmp_path) == {
        "bootstrap_servers": ["a:1", "[::1]:2"],
        "group_id": "7",
        "fetch_max_bytes": 1000,
        "api_version": (2, 3),
        "security_protocol": "SSL",
        "ssl_check_hostname": False,
        "ssl_cafile": tmp_path / "ca.pem",
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"bootstrap.servers": "a:1"}, "did you mean 'bootstrap_servers'"),
        ({"bootstrap_servers": "a:hunter2"}, "HOST:PORT"),
        ({"fetch_max_bytes": "hunter2"}, "`fetch_max_bytes`: .*integer"),
        ({"isolation_level": "read_uncommitted"}, "must stay read_committed"),
        ({"enable_auto_commit": "true"}, "must stay false"),
        ({"auto_offset_reset": "latest"}, "must stay earliest"),
        ({"value_deserializer": "json"}, "Python object"),
        ({"sasl_plain_password": "hunter2"}, "`security_protocol` with SASL"),
        ({"ssl_cafile": "ca.pem"}, "`security_protocol` with SSL"),
        (LOGIN, "needs `sasl_mechanism`"),
        (LOGIN | {"sasl_mechanism": "PLAIN"}, "needs `sasl_plain_username`"),
        (LOGIN | {"sasl_mechanism": "OAUTHBEARER"}, "exactly one of"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(given, message):
    with pytest.raises(ConfigError, match=message) as raised:
        parse(given)
    assert "hunter2" not in str(raised.value)


def test_secrets_stay_out_of_repr():
    settings = parse(LOGIN | {"sasl_mechanism": "PLAIN", "sasl_plain_username": "me"})

    assert settings["sasl_plain_password"] == "hunter2"
    assert "hunter2" not in f"{settings} {settings!r}"


def test_reading_a_config_does_not_import_the_client():
    code = (
        "import sys; from monitor.config import parse_config;"
        f"parse_config({{'kafka': {{'group_id': 'g'}}, 'models': {MODELS}}});"
        "sys.exit('kafka' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
