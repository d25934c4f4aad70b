"""Imports the hooks and models that users write, notices edits to them, and reports their failures."""
