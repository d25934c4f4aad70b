"""YAML 1.2's events from the C parser, whose scanner knows only YAML 1.1.

What that scanner would refuse or misread is ordinary text in 1.2, wherever it stands. So it is swapped
for a word of letters and digits before the scan, and swapped back in each scalar.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

# Gives the next event, and None at the end.
Events = Callable[[], Any]

_CParser: Any = import_module("_ruamel_yaml").CParser

_OLD_LINE_BREAKS = "\x85\u2028\u2029"
# Each starts with a literal, which makes the search quick: `&x:y`, and `[?x]`.
_MISREAD = (re.compile(r"&(?<![^\s\[{,]&)[\w-]++[:?%@`]"), re.compile(r"\?(?<![^\s\[{,]\?)\S"))
_TO_MASK = re.compile(
    rf"""
    (?=[%!&*:?\\{_OLD_LINE_BREAKS}]) (?:
      (?P<kept> ^%TAG\ .* | (?<![^\s\[{{,]) ! (?: <[\w:,./!-]*+> | [\w:./!?-]*+ ) | \\\\ )
    | (?<![^\s\[{{,]) (?P<sigil>[&*]) (?P<name> (?: :*+ [^\s,\[\]{{}}:"'\\{_OLD_LINE_BREAKS}] )++ )
    | (?: (?<=[^\s"'\]}}]) | (?<=[,\[{{]\ ) ) : (?=[^\s,\[\]{{}}])  # [http://a], but not {{"a":1}}
    | \?(?=\S) | (?<=[^\s\[{{,])\? | (?<=\w\ )\?  # [what?], but not an explicit key
    | \\u[dD][89abAB][0-9a-fA-F]{{2}} \\u[dD][c-fC-F][0-9a-fA-F]{{2}}
    | [{_OLD_LINE_BREAKS}]
    )""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_TAB_LINE = re.compile(r"(?m)^(?P<spaces> *+)\t[ \t]*+(?P<comment>#.*)?$")
_INDENT = re.compile(r"(?m)^ *+(?=[^\n])")


def may_be_misread(text: str) -> bool:
    """Whether `c_events` could give wrong values, instead of an error."""
    return any(map(text.__contains__, _OLD_LINE_BREAKS)) or any(found.search(text) for found in _MISREAD)


def c_events(text: str) -> Events:
    return _CParser(text).get_event


def python_events(text: str) -> Events:
    """This parser knows some more rare syntax, but takes ten times as long."""
    reader: Any = YAML(typ="safe", pure=True)
    stream: Iterator[Any] = reader.parse(text)
    return lambda: next(stream, None)


def masked(parser: Callable[[str], Events], text: str) -> Events:
    masks = _Masks(text)
    next_event = parser(_without_idle_tabs(_TO_MASK.sub(masks.mask, text)))
    return lambda: masks.unmasked(next_event())


class _Masks:
    def __init__(self, text: str) -> None:
        # A text doesn't hold its own digest. `Q` can't complete an escape.
        self._prefix = "Q" + hashlib.sha256(text.encode()).hexdigest()[:8]
        self._pattern = re.compile(rf"{self._prefix}[0-9]+Q")
        self._words: dict[str, str] = {}
        self._originals: dict[str, str] = {}

    def mask(self, match: re.Match[str]) -> str:
        if match["kept"]:
            return match[0]
        original = match["name"] or match[0]
        if original not in self._words:
            self._words[original] = word = f"{self._prefix}{len(self._words)}Q"
            self._originals[word] = original
        return (match["sigil"] or "") + self._words[original]

    def unmasked(self, event: Any) -> Any:
        if event.__class__ is events.ScalarEvent and self._prefix in event.value:
            restore = self._unescaped if event.style == '"' else self._original
            event.value = self._pattern.sub(restore, event.value)
        if anchor := getattr(event, "anchor", None):
            event.anchor = self._originals.get(anchor, anchor)
        return event

    def _original(self, word: re.Match[str]) -> str:
        return self._originals[word[0]]

    def _unescaped(self, word: re.Match[str]) -> str:
        original = self._original(word)
        return json.loads(f'"{original}"') if original.startswith("\\") else original


def _without_idle_tabs(text: str) -> str:
    """The scanner refuses a tab at the start of a blank or comment line. Only in a block is it content."""

    def cleared(line: re.Match[str]) -> str:
        return line["spaces"] + line["comment"] if line["comment"] else ""

    if "\t" not in text or (bare := _TAB_LINE.sub(cleared, text)) == text:
        return text
    lines, originals = bare.split("\n"), text.split("\n")
    for numbers, indent in _block_scalars(bare, lines) if " \t" in text else ():
        for number in numbers:
            if originals[number].startswith(indent):
                lines[number] = originals[number]
    return "\n".join(lines)


def _block_scalars(text: str, lines: list[str]) -> Iterator[tuple[range, str]]:
    """The lines of each, and the spaces that its content starts with."""
    with suppress(YAMLError):  # The scan that follows meets the error again.
        for token in iter(_CParser(text).get_token, None):
            if getattr(token, "style", None) in ("|", ">"):
                numbers = range(token.start_mark.line + 1, token.end_mark.line)
                written = _INDENT.search("\n".join(lines[numbers.start : numbers.stop]))
                kept = _INDENT.search(token.value)
                yield numbers, " " * (len(written[0]) - len(kept[0]) if written and kept else 1)
