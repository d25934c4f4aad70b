"""Computes a log's state at a point, and keeps the checkpoints that save reading the whole log."""
