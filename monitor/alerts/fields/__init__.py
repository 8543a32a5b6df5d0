"""Whether a feature, an output or the label has broken or drifted."""
