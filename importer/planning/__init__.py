"""Deciding what an import writes, and whether the guards allow it. Nothing here writes."""
