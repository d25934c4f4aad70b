"""Repeating a command on a schedule."""
