"""Child processes on loopback ports, and waiting for what they do."""

import socket
import subprocess
import time

_handed_out = set()


def free_port():
    """A loopback port that is free now and that this process has not been given before."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
            # This leaves the port in TIME_WAIT. A server may still bind it, but for a minute the
            # kernel gives it to no other test process.
            with socket.create_connection(("127.0.0.1", port)):
                probe.accept()[0].close()
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, timeout=60, interval=0.05):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition did not hold within {timeout} s")
        time.sleep(interval)
    return result


class Process:
    """A server that runs inside a `with` block, and can be stopped and started again there."""

    def __init__(self, command, log, port, environment=None):
        self.command = [str(word) for word in command]
        self.log = log
        self.port = port
        self.environment = environment
        self.child = None

    def ready(self):
        return accepts(self.port)

    def start(self):
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment
            )
        try:
            wait_until(self._started, timeout=120)
        except BaseException:
            self.kill()
            raise

    def stop(self):
        """Ask it to end, and kill it if it takes too long."""
        self.child.terminate()
        try:
            self.child.wait(30)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def _started(self):
        if self.child.poll() is not None:
            ending = self.log.read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{self.command[0]} ended while starting:\n{ending}")
        return self.ready()
