"""Storing changelogs in a folder or a bucket, and reading and appending them as one verified chain."""
