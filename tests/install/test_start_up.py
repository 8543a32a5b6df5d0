import subprocess
import sys


def test_serving_plain_json_never_loads_polars():
    program = """
import sys, monitor.cli, monitor.live, monitor.cluster
from tests.decode.support import decode
[event] = decode([{"id": "a", "score": 0.5, "f": "x", "g": 1}], features=["f", "g"], segments=["f"])
assert event["text.f"] == "x" and "polars" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
