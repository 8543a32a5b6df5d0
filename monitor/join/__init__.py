"""Waiting events, duplicates, corrections and deadlines: events in, changes out."""

from monitor.join.changes import Sink
from monitor.join.join import Join
from monitor.join.ledger import Ledger
from monitor.join.log import shard_of
from monitor.join.run import Run
from monitor.join.spill import spill, spilling
from monitor.join.state import JoinState

__all__ = ["Join", "JoinState", "Ledger", "Run", "Sink", "shard_of", "spill", "spilling"]
