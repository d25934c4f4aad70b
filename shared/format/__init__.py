"""The data types that a changelog holds, and their encoding as text."""
