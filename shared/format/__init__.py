"""What a changelog holds, and how it is spelled."""
