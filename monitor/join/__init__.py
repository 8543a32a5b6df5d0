"""Waiting events, duplicates, corrections and deadlines: events in, changes out."""

from monitor.join.buffer import shard_of
from monitor.join.changes import Sink
from monitor.join.join import Join
from monitor.join.join_state import JoinState
from monitor.join.ledger import Ledger
from monitor.join.retention import SORTED, evict
from monitor.join.run import Run
from monitor.join.spill import spill, spilling

__all__ = [
    "SORTED",
    "Join",
    "JoinState",
    "Ledger",
    "Run",
    "Sink",
    "evict",
    "shard_of",
    "spill",
    "spilling",
]
