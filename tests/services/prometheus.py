"""Prometheus and Alertmanager."""

import json
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.services.fetch import debian_program, installed
from tests.services.process import Process, free_port


class _Server(Process):
    def __init__(self, program, folder, config, *flags):
        port, file = free_port(), folder / "config.yml"
        self.address = f"127.0.0.1:{port}"
        file.write_text(json.dumps(config, default=str))
        command = [program, f"--config.file={file}", f"--web.listen-address={self.address}", *flags]
        super().__init__(command, folder / "server.log", port)

    def get(self, path, **parameters):
        """The JSON that an API path answers with."""
        with urlopen(f"http://{self.address}{path}?{urlencode(parameters)}", timeout=30) as answer:
            return json.load(answer)

    def ready(self):
        try:
            with urlopen(f"http://{self.address}/-/ready", timeout=5):
                return True
        except OSError:
            return False


class Prometheus(_Server):
    """Scrapes `targets` (HOST:PORT) each second as the job `monitor`.

    `config` replaces top-level keys of its config. Blocks already in `folder/data` are loaded.
    """

    def __init__(self, folder, targets=(), config=None):
        job = {"job_name": "monitor", "static_configs": [{"targets": list(targets)}]}
        defaults = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [job],
        }
        super().__init__(
            debian_program("prometheus", "prometheus"),
            folder,
            defaults | (config or {}),
            f"--storage.tsdb.path={folder / 'data'}",
            "--storage.tsdb.retention.time=100y",
        )

    def query(self, expression, **parameters):
        """An instant vector as a list of (labels, value). `time=` is in epoch seconds."""
        result = self.get("/api/v1/query", query=expression, **parameters)["data"]["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]


class Alertmanager(_Server):
    """Runs alone, and by default sends its alerts nowhere.

    It must be on PATH: Debian's build reads its templates from /usr/share, so unpacking fails.
    """

    def __init__(self, folder, config=None):
        super().__init__(
            installed("prometheus-alertmanager", "alertmanager"),
            folder,
            config or {"route": {"receiver": "none"}, "receivers": [{"name": "none"}]},
            f"--storage.path={folder / 'data'}",
            "--cluster.listen-address=",
        )

    def alerts(self):
        return self.get("/api/v2/alerts")
