"""Whole workers through a broker's faults."""

import contextlib
import select
import socket
import socketserver
import threading

from tests.cluster.support import Cluster
from tests.live.support import binary_model, scores
from tests.services import Broker, free_port, require


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port of this machine, unless it is `cut`."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", free_port()), None)
        self.address, self._target, self.cut = f"127.0.0.1:{self.server_address[1]}", target, False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        with contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            while not self.cut:
                for ready in select.select([client, server], [], [], 0.1)[0]:
                    if not (data := ready.recv(1 << 16)):
                        return
                    (server if ready is client else client).sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def test_a_worker_that_is_cut_off_and_a_log_that_loses_its_end(tmp_path):
    broker = require(Broker, tmp_path / "kafka", listeners={"SIDE": "PLAINTEXT"})
    side = "127.0.0.1", broker.ports["SIDE"]
    with Relay(side) as relay:
        with (tmp_path / "kafka/server.properties").open("a") as properties:
            print(
                f"advertised.listeners=PLAINTEXT://{broker.address},SIDE://{relay.address}",
                file=properties,
            )
        with broker:
            model, topic, _ = binary_model(broker)
            settings = {"shards": 2, "checkpoint": {"every": "500ms"}}
            with Cluster(tmp_path, broker.address, model, **settings) as cluster:
                cut_off_a_worker(cluster, broker, relay, topic)
                [segment] = (tmp_path / "kafka/data" / f"{topic}-0").glob("*.log")
                lose_the_end(cluster, broker, segment, topic)


def count_up_to(cluster, broker, topic, ids):
    broker.produce(topic, scores(ids))
    cluster.until(lambda series: series.events("predictions") == {"accepted": ids.stop})


def cut_off_a_worker(cluster, broker, relay, topic):
    """It still reaches the state, so it could fence the shard's new owner again and again."""
    near = cluster.add()
    far = cluster.add(kafka=cluster.settings["kafka"] | {"bootstrap_servers": relay.address})
    count_up_to(cluster, broker, topic, range(100))
    relay.cut, logged = True, len(near.log.read_text())
    cluster.workers.remove(far)
    count_up_to(cluster, broker, topic, range(100, 200))
    since = far.until(lambda series: series("monitor_shards_owned") == 0) and near.scrape()
    saved = "monitor_checkpoint_timestamp_seconds"
    near.until(lambda series: series(saved) > since(saved) + 4)
    assert "another worker has taken over" not in near.log.read_text()[logged:]
    assert not far.scrape().gauges()
    relay.cut = False
    cluster.workers.append(far)
    count_up_to(cluster, broker, topic, range(200, 300))


def lose_the_end(cluster, broker, segment, topic):
    """The records that take the lost ones' offsets count once, also after a handover."""
    kept_bytes = segment.stat().st_size
    count_up_to(cluster, broker, topic, range(300, 320))
    broker.kill()
    with segment.open("r+b") as log:
        log.truncate(kept_bytes)
    broker.start()
    count_up_to(cluster, broker, topic, range(320, 370))
    cluster.kill(cluster.reporter())
    count_up_to(cluster, broker, topic, range(370, 400))
