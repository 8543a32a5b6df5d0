"""Labels that are yet to come: how many, and what they could change."""
