"""Accepted events as Parquet files, by model, stream and day.

`engine.outbox` decides what goes into which file. This package writes the files and reads them.
"""
