"""Rows from JSON Lines, CSV and Parquet files, in batches of bounded size."""

from monitor.sources.files.reader import read_rows

__all__ = ["read_rows"]
