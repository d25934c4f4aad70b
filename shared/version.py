"""The release number, which packaging reads too."""

VERSION = "1.0.0"
