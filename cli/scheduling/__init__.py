"""Repeats a command on a schedule, for `tagledger schedule`."""
