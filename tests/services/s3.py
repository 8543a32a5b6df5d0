"""MinIO as an S3 server with one bucket."""

import os
import urllib.request
import uuid

from tests.services.fetch import conda_program
from tests.services.process import Process, free_port

_BUCKET = "monitor"
_KEYS = {"access_key_id": "test-key", "secret_access_key": "test-secret"}


class S3(Process):
    def __init__(self, folder):
        port = free_port()
        self.endpoint = f"http://127.0.0.1:{port}"
        self._folder = folder
        (folder / "data" / _BUCKET).mkdir(parents=True)
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "MINIO_ROOT_USER": _KEYS["access_key_id"],
            "MINIO_ROOT_PASSWORD": _KEYS["secret_access_key"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        server = [conda_program("minio", "minio-server"), "server", "--quiet", folder / "data"]
        command = [*server, "--address", f"127.0.0.1:{port}"]
        super().__init__(command, folder / "minio.log", port, environment)

    def new_state(self):
        """The `state` and `checkpoint` keys of a config, for a prefix that nothing else uses."""
        s3 = {"endpoint": self.endpoint, "cache": str(self._folder / "cache"), **_KEYS}
        return {"state": f"s3://{_BUCKET}/{uuid.uuid4().hex}", "checkpoint": {"s3": s3}}

    def ready(self):
        try:
            urllib.request.urlopen(f"{self.endpoint}/minio/health/cluster", timeout=1).close()
        except OSError:
            return False
        return True
