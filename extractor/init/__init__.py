"""Suggesting a first config for a repository."""
