"""Whether a model, a version or a slice is doing worse than is normal for it."""
