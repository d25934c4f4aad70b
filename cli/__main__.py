"""Runs the command line for `python -m tagledger.cli`."""

from .main import main

main()
