"""A streaming model monitor."""
