"""Running git: keeping a cached mirror of each source, and choosing which of its revisions to read."""
