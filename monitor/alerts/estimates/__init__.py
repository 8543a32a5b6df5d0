"""The metrics that a classifier's newest predictions should reach, before their labels come."""
