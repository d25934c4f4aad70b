"""The config: its keys, its expressions, and errors that give the line."""
