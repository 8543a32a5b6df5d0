"""Waiting events, duplicates, corrections and deadlines: events in, facts out."""

from monitor.join.facts import Sink
from monitor.join.holdings import Holdings
from monitor.join.join import Join
from monitor.join.ledger import Ledger
from monitor.join.log import shard_of
from monitor.join.spill import spill

__all__ = ["Holdings", "Join", "Ledger", "Sink", "shard_of", "spill"]
