"""One file -> its records and problems, as a pure function."""
