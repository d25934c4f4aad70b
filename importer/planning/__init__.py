"""Policy: where a store stands, what to write to it, and whether that is allowed."""
