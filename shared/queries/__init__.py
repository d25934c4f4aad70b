"""Answers the questions that need only the log, such as diffs and histories, with typed results."""
