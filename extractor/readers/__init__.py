"""The ways to read a revision into the state: mappings, per-tag mappings and handlers."""
