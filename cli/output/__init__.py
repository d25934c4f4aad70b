"""Formats and prints what commands show: results go to stdout, and messages and progress to stderr."""
