"""What the log adds up to at a point, and the checkpoints that save reading all of it."""
