"""Trying a tree out as a source's next revision, before it is tagged."""
