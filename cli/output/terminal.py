"""Results on stdout: colour, tables, JSON and the pager.

Lines are plain strings, because Rich's renderer needs seconds for a large diff. Data goes through
`printable` before it gets a style, so it never acts on the terminal.
"""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

import msgspec

from ...shared.format.model import Op
from ...shared.records.storable import yaml_safe
from ...shared.text import printable

Paint = Callable[[str], str]
Cell = str | int | tuple[str, Paint]

MARKS: dict[Op, str] = {"insert": "+", "update": "~", "move": ">", "remove": "-"}


class Style:
    def __init__(self, stream: TextIO | None = None) -> None:
        wanted = (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"
        self._on = not os.environ.get("NO_COLOR") and (wanted or bool(os.environ.get("FORCE_COLOR")))
        self.plain: Paint = printable
        self.bold, self.dim = self._paint(1), self._paint(2)
        self.red, self.green, self.yellow, self.cyan = map(self._paint, (31, 32, 33, 36))
        self.ops: dict[Op, Paint] = {
            "insert": self.green,
            "update": self.yellow,
            "move": self.cyan,
            "remove": self.red,
        }

    def _paint(self, code: int) -> Paint:
        return (
            (lambda text: f"\x1b[{code}m{printable(text)}\x1b[0m" if text else "") if self._on else printable
        )


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(
    rows: Sequence[Sequence[Cell]], header: Sequence[str] = (), right: Collection[int] = ()
) -> list[str]:
    """Aligned columns. Those that hold ints, and those in `right`, are aligned to the right."""
    right = {*right, *(index for row in rows[:1] for index, cell in enumerate(row) if isinstance(cell, int))}
    bold = Style().bold
    cells = [[(title, bold) for title in header]] if header else []
    for row in rows:
        pairs = (
            cell if isinstance(cell, tuple) else (cell if isinstance(cell, str) else f"{cell:,}", printable)
            for cell in row
        )
        cells.append([(printable(text), paint) for text, paint in pairs])
    widths = [max(_width(text) for text, _ in column) for column in zip(*cells, strict=True)]
    lines: list[str] = []
    for row in cells:
        gaps = (" " * (width - _width(text)) for width, (text, _) in zip(widths, row, strict=True))
        padded = (
            gap + paint(text) if index in right else paint(text) + gap
            for index, (gap, (text, paint)) in enumerate(zip(gaps, row, strict=True))
        )
        lines.append("  ".join(padded).rstrip())
    return lines


def json_bytes(value: Any) -> bytes:
    """The escapes that YAML needs are also those that keep C1 controls from a terminal."""
    return yaml_safe(msgspec.json.encode(value))


def print_json(value: Any, *, paged: bool = False) -> None:
    data = json_bytes(value)
    write_bytes([msgspec.json.format(data) if sys.stdout.isatty() else data, b"\n"], paged=paged)


def print_lines(lines: Iterable[str], *, paged: bool = False) -> None:
    write_bytes((f"{line}\n".encode(sys.stdout.encoding, "backslashreplace") for line in lines), paged=paged)


def write_bytes(chunks: Iterable[bytes], *, paged: bool = False) -> None:
    if paged and sys.stdout.isatty() and (pager := _pager()):
        _page(pager, chunks)
        return
    try:
        sys.stdout.flush()
        # A buffer of our own, since images often set PYTHONUNBUFFERED.
        with open(sys.stdout.fileno(), "wb", 1 << 16, closefd=False) as output:
            output.writelines(chunks)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Without this, Python complains as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


page = partial(print_lines, paged=True)
page_json = partial(print_json, paged=True)


def _page(command: str, chunks: Iterable[bytes]) -> None:
    """As under git, less shows colours, and quits at once if one screen is enough."""
    import signal
    import subprocess

    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRX", **os.environ})
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C belongs to the pager now.
    with suppress(BrokenPipeError), pager:
        assert pager.stdin
        pager.stdin.writelines(chunks)


def _pager() -> str | None:
    from shutil import which

    return os.environ.get("PAGER", "less" if which("less") else None)
