"""The entities as they stand, and writing what changes them to the log."""
