"""Rows from JSON, CSV and Parquet files, in batches of bounded size."""

from monitor.sources.files.listing import STANDARD_INPUT, find_files
from monitor.sources.files.reader import read_rows

__all__ = ["STANDARD_INPUT", "find_files", "read_rows"]
