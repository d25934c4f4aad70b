"""Get YAML 1.2's parser events from the C parser, whose scanner knows only YAML 1.1.

What that scanner would refuse or misread is ordinary text in 1.2, wherever it stands. So it is masked:
replaced by a placeholder of letters and digits before the scan, and restored in each scalar and anchor.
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

# A function that returns a parser's next event, or None at the end.
NextEvent = Callable[[], Any]

_CParser: Any = import_module("_ruamel_yaml").CParser

# These characters end a line in YAML 1.1, but not in 1.2.
_OLD_LINE_BREAKS = "\x85\u2028\u2029"
# These match `&x:y` and `[?x]`. Each pattern starts with a literal, which makes the search quick.
_MISREAD = (re.compile(r"&(?<![^\s\[{,]&)[\w-]++[:?%@`]"), re.compile(r"\?(?<![^\s\[{,]\?)\S"))
# Matches what must be masked: the names of anchors and aliases, `:` and `?` inside text, escaped surrogate
# pairs, and the old line breaks. The group `kept` matches tags and `\\` only to pass over them.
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
    """Return whether `c_events` could give wrong values for the unmasked text, rather than an error."""
    return any(map(text.__contains__, _OLD_LINE_BREAKS)) or any(pattern.search(text) for pattern in _MISREAD)


def c_events(text: str) -> NextEvent:
    """Start the C parser on the text."""
    return _CParser(text).get_event


def python_events(text: str) -> NextEvent:
    """Start the pure-Python parser on the text. It knows more rare syntax, but is ten times slower."""
    reader: Any = YAML(typ="safe", pure=True)
    stream: Iterator[Any] = reader.parse(text)
    return lambda: next(stream, None)


def masked_events(parser: Callable[[str], NextEvent], text: str) -> NextEvent:
    """Start a parser on the masked text, and restore the original text in each event that it gives."""
    masks = _Masker(text)
    next_event = parser(_strip_leading_tabs(_TO_MASK.sub(masks.mask, text)))
    return lambda: masks.unmask(next_event())


class _Masker:
    """The placeholders for one text, with the original text that each stands for."""

    def __init__(self, text: str) -> None:
        # The prefix can't occur in the text, which doesn't hold its own digest. `Q` completes no escape.
        self._prefix = "Q" + hashlib.sha256(text.encode()).hexdigest()[:8]
        self._pattern = re.compile(rf"{self._prefix}[0-9]+Q")
        self._placeholders: dict[str, str] = {}
        self._originals: dict[str, str] = {}

    def mask(self, match: re.Match[str]) -> str:
        """Return the replacement for a match of `_TO_MASK`. Equal texts get the same placeholder."""
        if match["kept"]:
            return match[0]
        original = match["name"] or match[0]
        if original not in self._placeholders:
            self._placeholders[original] = placeholder = f"{self._prefix}{len(self._placeholders)}Q"
            self._originals[placeholder] = original
        return (match["sigil"] or "") + self._placeholders[original]

    def unmask(self, event: Any) -> Any:
        """Restore the original text in an event's value and anchor, in place, and return the event."""
        if event.__class__ is events.ScalarEvent and self._prefix in event.value:
            restore = self._restore_unescaped if event.style == '"' else self._restore
            event.value = self._pattern.sub(restore, event.value)
        if anchor := getattr(event, "anchor", None):
            event.anchor = self._originals.get(anchor, anchor)
        return event

    def _restore(self, placeholder: re.Match[str]) -> str:
        return self._originals[placeholder[0]]

    def _restore_unescaped(self, placeholder: re.Match[str]) -> str:
        """Return a placeholder's text in a double-quoted scalar, with escaped surrogate pairs decoded."""
        original = self._restore(placeholder)
        return json.loads(f'"{original}"') if original.startswith("\\") else original


def _strip_leading_tabs(text: str) -> str:
    """Remove the tabs that start blank and comment lines, since the scanner refuses them.

    Inside a block scalar such a tab is content, and stays.
    """

    def strip_tabs(line: re.Match[str]) -> str:
        return line["spaces"] + line["comment"] if line["comment"] else ""

    if "\t" not in text:
        return text
    stripped = _TAB_LINE.sub(strip_tabs, text)
    if stripped == text or " \t" not in text:  # A block scalar's content is indented by at least one space.
        return stripped
    lines = stripped.split("\n")
    originals = text.split("\n")
    for line_indexes, indent in _find_block_scalars(stripped, lines):
        for index in line_indexes:
            if originals[index].startswith(indent):
                lines[index] = originals[index]
    return "\n".join(lines)


def _find_block_scalars(text: str, lines: list[str]) -> Iterator[tuple[range, str]]:
    """Yield each block scalar's range of line indexes, and the spaces by which its content is indented."""
    with suppress(YAMLError):  # The scan that follows meets the error again.
        for token in iter(_CParser(text).get_token, None):
            if getattr(token, "style", None) in ("|", ">"):
                line_indexes = range(token.start_mark.line + 1, token.end_mark.line)
                indent_in_file = _INDENT.search("\n".join(lines[line_indexes.start : line_indexes.stop]))
                indent_in_value = _INDENT.search(token.value)
                yield (
                    line_indexes,
                    " "
                    * (
                        len(indent_in_file[0]) - len(indent_in_value[0])
                        if indent_in_file and indent_in_value
                        else 1
                    ),
                )
