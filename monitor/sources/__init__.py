"""Where events come from: batches of bytes or rows, with their positions."""
