"""The release number, which packaging reads too."""

VERSION = "2.0.0"
