"""MongoDB as a store."""
