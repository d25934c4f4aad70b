"""The MongoDB store, for a standalone server, a replica set or a sharded cluster."""
