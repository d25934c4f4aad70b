"""The SQLite store, which needs no server."""
