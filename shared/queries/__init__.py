"""The questions that the log alone can answer, with typed results."""
