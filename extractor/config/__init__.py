"""Reads and validates the config, and compiles its expressions. Errors give the line in the file."""
