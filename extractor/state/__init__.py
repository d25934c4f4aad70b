"""The extractor's state: the current entities and claims, and writing their changes to the log."""
