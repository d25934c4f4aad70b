"""What handlers and `record()` programs are given to work with."""
