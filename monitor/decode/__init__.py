"""Bytes or frames in; typed columns, and rejects with reasons, out.

Every format is first brought to one shape, `Values`: a column of JSON-like values. Paths pick
fields out of it and one set of rules types them, so an event means the same in every format.
"""

from monitor.decode.decoder import Decoder, read_documents
from monitor.decode.rejects import SchemaUnavailable

__all__ = ["Decoder", "SchemaUnavailable", "read_documents"]
