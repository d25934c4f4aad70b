"""The commands that replace a log's history with a base: `rebuild`, `redact` and `compact`.

Each opens the old log and writes the base through `log_rewrite`.
"""
