"""Wording results and messages for a terminal."""
