"""Runs an extract, an import or a check, and tells monitoring how an extract or an import went."""
