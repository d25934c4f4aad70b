"""Prints results on stdout, with colours, aligned tables, JSON and a pager.

Lines are plain strings, because Rich's renderer needs seconds for a large diff. Data goes through
`escape_controls` before it gets a style, so its control characters never act on the terminal.
"""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, TextIO

import msgspec

from ...shared.format.model import Op
from ...shared.records.storable import escape_for_yaml
from ...shared.text import escape_controls

# A function that escapes a text's control characters, and may give the text a colour or a weight.
Styler = Callable[[str], str]
# A table's cell is a text, a number, or a text with its styler.
Cell = str | int | tuple[str, Styler]

OP_SYMBOLS: dict[Op, str] = {"insert": "+", "update": "~", "move": ">", "remove": "-"}


class Style:
    """The stylers for one output stream (default: stdout), such as `style.red(text)`.

    They add ANSI codes on a terminal or under FORCE_COLOR, but never under NO_COLOR or if `plain` is set.
    They always escape control characters, which is all that `style.plain` does. `ops` has a colour for each
    operation.
    """

    def __init__(self, stream: TextIO | None = None, *, plain: bool = False) -> None:
        is_terminal = (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"
        wants_ansi = is_terminal or os.environ.get("FORCE_COLOR")
        self._use_ansi = wants_ansi and not plain and not os.environ.get("NO_COLOR")
        self.plain: Styler = escape_controls
        self.bold, self.dim = map(self._make_styler, (1, 2))
        self.red, self.green, self.yellow, self.cyan = map(self._make_styler, (31, 32, 33, 36))
        self.ops = {"insert": self.green, "update": self.yellow, "move": self.cyan, "remove": self.red}

    def _make_styler(self, ansi_code: int) -> Styler:
        if not self._use_ansi:
            return escape_controls
        return lambda text: f"\x1b[{ansi_code}m{escape_controls(text)}\x1b[0m" if text else ""


def _display_width(text: str) -> int:
    """Return how many terminal columns the text takes. Rich is imported only for text beyond ASCII."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _split_cell(cell: Cell) -> tuple[str, Styler]:
    """Return a cell's text, already escaped so that its width is known, and its styler."""
    if isinstance(cell, tuple):
        return escape_controls(cell[0]), cell[1]
    text = escape_controls(cell) if isinstance(cell, str) else f"{cell:,}"
    return text, escape_controls


def format_table(
    rows: Sequence[Sequence[Cell]], header: Sequence[str] = (), right_aligned: Collection[int] = ()
) -> list[str]:
    """Return the lines of a table with aligned columns.

    A column is aligned to the right if its index is in `right_aligned`, or its first cell is a number.
    """
    if rows:
        right_aligned = {*right_aligned, *(i for i, cell in enumerate(rows[0]) if isinstance(cell, int))}
    bold = Style().bold
    styled_rows = [[(title, bold) for title in header]] if header else []
    styled_rows += [[*map(_split_cell, row)] for row in rows]
    widths = [max(_display_width(text) for text, _ in column) for column in zip(*styled_rows, strict=True)]
    lines: list[str] = []
    for styled_row in styled_rows:
        padded: list[str] = []
        for index, (text, styler) in enumerate(styled_row):
            padding = " " * (widths[index] - _display_width(text))
            padded.append(padding + styler(text) if index in right_aligned else styler(text) + padding)
        lines.append("  ".join(padded).rstrip())
    return lines


def encode_json(value: Any) -> bytes:
    """Return the value as compact JSON that is safe to print.

    JSON leaves the C1 control characters raw, on which a terminal would act. `escape_for_yaml` covers them.
    """
    return escape_for_yaml(msgspec.json.encode(value))


def print_json(value: Any, *, paged: bool = False) -> None:
    """Print the value as JSON: indented on a terminal, and on one line elsewhere."""
    data = encode_json(value)
    write_bytes([msgspec.json.format(data) if sys.stdout.isatty() else data, b"\n"], paged=paged)


def print_lines(lines: Iterable[str], *, paged: bool = False) -> None:
    """Print the lines as they are. The caller must have passed any data in them through a styler."""
    write_bytes((f"{line}\n".encode(sys.stdout.encoding, "backslashreplace") for line in lines), paged=paged)


def print_result(value: Any, sentence: str, *, json: bool) -> None:
    """Print a short result: the value if `json`, else the sentence with its control characters escaped."""
    if json:
        print_json(value)
    else:
        print_lines([escape_controls(sentence)])


def write_bytes(chunks: Iterable[bytes], *, paged: bool = False) -> None:
    """Write the chunks to stdout. With `paged`, a terminal gets them through $PAGER (default: less)."""
    if paged and sys.stdout.isatty():
        from shutil import which

        pager_command = os.environ.get("PAGER", "less" if which("less") else None)
        if pager_command:
            _write_to_pager(pager_command, chunks)
            return
    try:
        sys.stdout.flush()
        # This has a buffer of its own, since container images often set PYTHONUNBUFFERED.
        with open(sys.stdout.fileno(), "wb", 1 << 16, closefd=False) as output:
            output.writelines(chunks)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Without this, Python complains as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write_to_pager(command: str, chunks: Iterable[bytes]) -> None:
    """Pipe the chunks into the pager's shell command, and wait until the user quits it.

    Unless LESS is set, less behaves as under git: it shows colours, and quits if one screen is enough.
    """
    import signal
    import subprocess

    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRX", **os.environ})
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C belongs to the pager now.
    with suppress(BrokenPipeError), pager:
        assert pager.stdin
        pager.stdin.writelines(chunks)
