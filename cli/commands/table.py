"""The command table. Only the command that was asked for is imported and built."""

from importlib import import_module
from typing import Annotated, Any

import typer

from ...shared.version import VERSION

# Name -> its module, and its group in the help.
COMMANDS = {
    "init": ("init", "Set up"),
    "schema": ("init", "Set up"),
    "extract": ("run", "Run"),
    "import": ("run", "Run"),
    "sync": ("run", "Run"),
    "schedule": ("schedule", "Run"),
    "copy": ("copy", "Maintain"),
    "sign": ("sign", "Maintain"),
    "rebuild": ("rewrite", "Replace the past"),
    "redact": ("rewrite", "Replace the past"),
    "compact": ("rewrite", "Replace the past"),
    "check": ("check", "Check"),
    "status": ("status", "Check"),
    "verify": ("status", "Check"),
    "wait": ("wait", "Check"),
    "problems": ("problems", "Check"),
    "log": ("log", "Inspect"),
    "show": ("diff", "Inspect"),
    "diff": ("diff", "Inspect"),
    "history": ("history", "Inspect"),
    "blame": ("history", "Inspect"),
    "export": ("export", "Inspect"),
    "report": ("report", "Inspect"),
    "browse": ("browse", "Inspect"),
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tagledger {VERSION}")
        raise typer.Exit


def _tagledger(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Keep a database in step with data that lives in git.

    Try: tagledger sync REPO --files 'data/*.json' --id name
    """


def build(only: str | None = None) -> Any:
    app = typer.Typer(
        callback=_tagledger,
        no_args_is_help=True,
        add_completion=only not in COMMANDS,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only in COMMANDS else COMMANDS:
        module, group = COMMANDS[name]
        function = getattr(import_module(f".{module}", __package__), f"{name}_command")
        passes_on = {"ignore_unknown_options": True} if name == "schedule" else None
        app.command(name, rich_help_panel=group, context_settings=passes_on)(function)
    return typer.main.get_command(app)
