"""Gives each field of a sample its role. Raises `Undecided` where several readings remain.

Names nominate candidates, and tests on the data rule them out. A guess is made only if one is left.
"""

from monitor.inspect.guess.model import guess_model
from monitor.inspect.guess.table import Guess, Table

__all__ = ["Guess", "Table", "guess_model"]
