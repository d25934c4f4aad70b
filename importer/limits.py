"""The importer's bounds, which the command line shows without importing it."""

# A transaction fails at about 36,000 writes on a server with a small cache.
MAX_BATCH_WRITES = 10_000
MAX_BATCH_BYTES = 16_000_000
LEASE_SECONDS = 30
MAX_LEASE_SECONDS = 3600
