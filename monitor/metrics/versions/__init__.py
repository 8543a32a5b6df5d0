"""Fair comparisons of versions, and intervals that allow for one unit making many predictions."""
