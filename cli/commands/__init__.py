"""The commands: each module turns the options of one or a few related commands into a printed result.

The command NAME is the function `NAME_command`, which returns the exit code. Typer shows that function's
docstring as `--help`. A command imports slow modules inside its function, so that help and the other commands
of its module stay quick.
"""
