"""Output: `server` serves snapshots over HTTP, and `reports` writes a replay's results.

Nothing is imported here, so that a report does not pay for loading the server.
"""
