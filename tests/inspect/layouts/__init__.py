"""Layouts seen in public repositories: their field names and shapes, with made-up values.

Where a repository shows only one of the two streams, the other is the plainest that would suit it.
"""
