"""One run of the extractor, from the config to a published changelog.

`extract` is the entry point. It asks `sources` which sources have moved, and hands those to `recording`. That
makes a `replay` of each source, which takes the source's readers through its revisions.
"""
