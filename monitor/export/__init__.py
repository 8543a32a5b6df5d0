"""Snapshots on their way out: `server` for the service, `reports` for a replay.

Nothing is imported here, so that a report does not pay for loading the server.
"""
