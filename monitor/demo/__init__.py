"""The demo: the real pipeline, or a real broker, fed with simulated traffic."""

from pathlib import Path

CONFIG_PATH = Path(__file__).with_name("config.yaml")
