"""How quiet and how quick the alerts are, beside their peers, on simulated and public data."""
