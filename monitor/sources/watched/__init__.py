"""Files that keep arriving in a folder or a bucket, read as a log with offsets.

places    lists the files that match a pattern, and reads their bytes
copies    checks and reads one file
arrivals  decides which are new, whole and sound
journal   gives their rows offsets, durably, before anyone reads them
source    serves the rows from any offset
"""

from monitor.sources.watched.source import FileSource

__all__ = ["FileSource"]
