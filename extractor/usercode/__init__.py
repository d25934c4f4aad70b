"""The Python API for users' own code: handlers, `record()` programs, and applications that read documents."""
