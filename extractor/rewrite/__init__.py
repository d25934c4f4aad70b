"""Replacing a log's past: `rebuild`, `redact` and `compact`."""
