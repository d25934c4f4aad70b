"""The browser's pages: a visit in, HTML out."""
