"""Defines records: their fields, their collections' settings, and the checks that stores can hold them."""
