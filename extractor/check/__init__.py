"""The extractor's part of `tagledger check`: a dry run that takes a checkout as a source's next revision.

The dry run is compared with a baseline. That is the real log if there is one, and otherwise a throwaway log
of a single revision. docs/check.md specifies the command.
"""
