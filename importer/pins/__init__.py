"""Holding a source at one revision while the others move on."""
