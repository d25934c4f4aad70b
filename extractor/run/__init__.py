"""One extractor run, from the config to a published changelog."""
