"""Running git: a source's cache, and which of its revisions to read."""
