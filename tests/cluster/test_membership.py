import time
import uuid
from contextlib import closing

from kafka.errors import KafkaConnectionError

from monitor.cluster.layout import Layout
from monitor.cluster.membership import Membership
from monitor.config import parse_config
from tests.services import wait_until


def test_a_member_that_drops_out_without_noticing_joins_again(kafka, caplog):
    settings = kafka.settings | {"group_id": uuid.uuid4().hex}
    cluster = {"shards": 2, "session_timeout": "1s"}
    models = [{"name": "m", "task": "binary"}]
    layout = Layout(parse_config({"models": models, "kafka": settings, "cluster": cluster}))
    with closing(Membership(settings, layout)) as member:
        wait_until(member.shards)
        coordinator = member._consumer._coordinator
        coordinator._net.run(coordinator._close_heartbeat)
        wait_until(lambda: "dropped out" in caplog.text)
        wait_until(lambda: member._consumer._coordinator is not coordinator and member.shards())


def test_only_a_member_that_reaches_its_group_is_confirmed(kafka, monkeypatch):
    settings = kafka.settings | {"group_id": uuid.uuid4().hex}
    models = [{"name": "m", "task": "binary"}]
    layout = Layout(parse_config({"models": models, "kafka": settings, "cluster": {"shards": 1}}))
    with closing(Membership(settings, layout)) as member:
        wait_until(member.shards)
        asked = time.monotonic()
        wait_until(lambda: member.confirmed_since(asked))

        def unreachable(_admin):
            raise KafkaConnectionError("cut off")

        monkeypatch.setattr(member, "_is_listed", unreachable)
        asked = time.monotonic()
        wait_until(lambda: member.confirmed_since(asked) or member.problem)
        assert member.shards() and not member.confirmed_since(asked)
