"""Read YAML 1.2 files with merge keys, by building the values from a parser's events.

ruamel.yaml's own resolver and constructor aren't used. They take most of its time, turn dates into objects,
keep the first of two equal keys and put no bound on aliases.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

from ruamel.yaml import events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ...shared.format.model import Problem
from ...shared.records.fields import Record, is_list, is_mapping
from ..problems import FileError
from .base import (
    MAX_NESTING,
    TOO_DEEP,
    FileContent,
    ReadHints,
    attach_spelling,
    decode_text,
    excerpt_at,
    quote,
    repeated_key_problem,
    scalar_to_text,
)
from .yaml_events import NextEvent, c_events, masked_events, may_be_misread, python_events

# Aliases may add this many characters, or 20 times the file's length if that is more.
MAX_ALIAS_CHARACTERS = 32_000_000
# A longer file is never given to the pure-Python parser, which would take too long.
_MAX_PYTHON_PARSER_CHARACTERS = 200_000

_Scalar: Any = events.ScalarEvent
_Alias: Any = events.AliasEvent
_MappingStart: Any = events.MappingStartEvent
_MappingEnd: Any = events.MappingEndEvent
_SequenceEnd: Any = events.SequenceEndEvent

_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = ("tag:yaml.org,2002:str", "!")
# The unquoted scalars that stand for null, true and false.
_KEYWORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<code>[-+]?0[0-9]{1,4000})|(?P<decimal>[-+]?[0-9]{1,4000})"
    r"|(?P<based>0o[0-7]{1,3000}|0x[0-9a-fA-F]{1,3000})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_NUMBER_PARSERS: dict[str | None, Callable[[str], int | float]] = {
    "code": int,
    "decimal": int,
    "based": lambda text: int(text, 0),
    "float": float,
    "special": lambda text: float(text.replace(".", "")),
}


def read_yaml(data: bytes, hints: ReadHints) -> FileContent:
    return parse_yaml(decode_text(data, hints))


def parse_yaml(text: str, first_line: int = 1) -> FileContent:
    """Parse a YAML stream, or raise FileError. `first_line` is the file's line on which the text starts.

    Three parsers are tried, the quickest first: the C parser, the C parser on masked text (see
    `yaml_events`), and the pure-Python parser on masked text.
    """
    # Without this, a block scalar at the end would depend on whether the editor ends the last line.
    text = text if text.endswith("\n") else text + "\n"

    def build(next_event: NextEvent) -> FileContent:
        return _YamlBuilder(next_event, len(text), first_line).build()

    if not may_be_misread(text):
        with suppress(YAMLError):
            return build(c_events(text))
    try:
        return build(masked_events(c_events, text))
    except YAMLError as error:
        if len(text) <= _MAX_PYTHON_PARSER_CHARACTERS and not _is_in_brackets(error):
            with suppress(YAMLError, ValueError, AssertionError), catch_warnings(action="ignore"):
                return build(masked_events(python_events, text))
        raise _syntax_error(error, text, first_line) from None


def _is_in_brackets(error: YAMLError) -> bool:
    """Return whether the error lies inside `[...]` or `{...}`. Only the text of its context tells that."""
    context = getattr(error, "context", None)
    return context in ("while parsing a flow sequence", "while parsing a flow mapping")


def _syntax_error(error: Any, text: str, first_line: int) -> FileError:
    """Return the FileError for an error of the C parser, whose messages quote nothing from the file."""
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + first_line
        return FileError("syntax", f"is not valid YAML: {error.reason}", line)
    line = mark.line + first_line
    if _is_in_brackets(error):
        opening = error.context_mark.line + first_line
        cause = f"is not valid YAML: {error.problem}; check the bracket that opens here"
        return FileError("syntax", cause, opening, detail=f"noticed in line {line}")
    line_text = "".join(text.split("\n", mark.line + 1)[mark.line : mark.line + 1])
    is_tab = line_text[mark.column : mark.column + 1] == "\t"
    cause = "a tab stands where only spaces may" if is_tab else error.problem
    return FileError("syntax", f"is not valid YAML: {cause}", line, detail=excerpt_at(line_text, 0))


class _YamlBuilder:
    """A builder of one YAML stream's values from a parser's events, with limits on nesting and aliases.

    `length` is the text's length, from which the limit on aliases follows.
    """

    def __init__(self, next_event: NextEvent, length: int, first_line: int) -> None:
        self._next_event = next_event
        self._first_line = first_line
        self._alias_limit = max(MAX_ALIAS_CHARACTERS, 20 * length)
        self._alias_characters = 0
        # Each anchor's value, and its length in characters with the aliases inside it expanded.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._problems: list[Problem] = []

    def build(self) -> FileContent:
        """Return the value of each document in the stream, with a warning for each repeated key."""
        documents: list[Any] = []
        for event in iter(self._next_event, None):
            if isinstance(event, events.DocumentStartEvent):
                documents.append(self._build_node(self._next_event(), 0))
        return FileContent(documents, problems=self._problems)

    def _build_node(self, event: Any, depth: int) -> Any:
        """Return the value of the node that starts with this event, and remember it if it has an anchor."""
        kind = event.__class__
        if kind is _Alias:
            return self._resolve_alias(event)
        expanded_before = self._alias_characters
        if kind is _Scalar:
            value = _resolve_scalar(event)
            last_event = event
        elif depth >= MAX_NESTING:
            raise FileError("too-large", TOO_DEEP, self._line(event))
        elif kind is _MappingStart:
            value, last_event = self._build_dict(depth + 1)
        else:
            value, last_event = self._build_list(depth + 1)
        if event.anchor is not None:
            length = last_event.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = (value, length + self._alias_characters - expanded_before)
        return value

    def _build_list(self, depth: int) -> tuple[list[Any], Any]:
        """Read the rest of a sequence, and return its items and the event that ends it."""
        items: list[Any] = []
        while True:
            event = self._next_event()
            if event.__class__ is _SequenceEnd:
                return items, event
            items.append(self._build_node(event, depth))

    def _build_dict(self, depth: int) -> tuple[Record, Any]:
        """Read the rest of a YAML mapping, and return it as a dict with the event that ends it.

        Its own keys win over those that `<<` merges in.
        """
        entries: Record = {}
        merged: Record = {}
        while True:
            event = self._next_event()
            if event.__class__ is _MappingEnd:
                return (merged | entries if merged else entries), event
            if event.__class__ is _Scalar and event.anchor is None:
                key = event.value
            else:
                key = self._build_key(event, depth)
            value = self._build_node(self._next_event(), depth)
            if key == "<<" and not getattr(event, "style", None):
                merged = self._resolve_merge(value, event) | merged
                continue
            if key in entries:
                self._problems.append(repeated_key_problem(key, self._line(event)))
            entries[key] = value

    def _build_key(self, event: Any, depth: int) -> str:
        """Return the text of a key that is an alias or has an anchor. A list or dict as a key is an error."""
        node = self._build_node(event, depth)
        key = event.value if event.__class__ is _Scalar else scalar_to_text(node)
        if key == "" and event.__class__ is _Scalar and not event.style:
            # It could be the anchor `&a:`, which only the Python parser reads.
            raise MarkedYAMLError(
                problem="an anchor stands where a key belongs", problem_mark=event.start_mark
            )
        if key is None:
            cause = "has a list or mapping as a key; quote it, if it is text"
            raise FileError("syntax", cause, self._line(event))
        return key

    def _resolve_merge(self, value: Any, event: Any) -> Record:
        """Return the entries that the value of a `<<` key merges in. In a list, earlier dicts win."""
        merged: Record = {}
        for mapping in reversed(value) if is_list(value) else [value]:
            if not is_mapping(mapping):
                raise FileError("syntax", "merges (`<<`) something that is not a mapping", self._line(event))
            merged |= mapping
        return merged

    def _resolve_alias(self, event: Any) -> Any:
        """Return the anchor's value itself, not a copy, and count its length against the limit on aliases."""
        if event.anchor not in self._anchors:
            cause = "uses an alias before its anchor is complete; quote text that starts with `*`"
            raise FileError("syntax", cause, self._line(event), detail=quote(f"*{event.anchor}"))
        value, length = self._anchors[event.anchor]
        self._alias_characters += length
        if self._alias_characters > self._alias_limit:
            cause = f"has aliases that expand past {self._alias_limit:,} characters"
            raise FileError("too-large", cause, self._line(event))
        return value

    def _line(self, event: Any) -> int:
        return event.start_mark.line + self._first_line


def _resolve_scalar(event: Any) -> Any:
    """Return a scalar's value by YAML 1.2's core schema: null, a bool, a number, or else its text.

    Quoted and block scalars are text, unless a core tag such as `!!int` says otherwise. Unknown tags are
    ignored.
    """
    text = event.value
    if event.ctag is None:
        if event.style:
            return text
    elif event.tag not in _CORE_TAGS and (event.style or event.tag in _TEXT_TAGS):
        return text
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] > "9":  # No number starts like this, so the pattern is spared.
        return text
    if number := _NUMBER.fullmatch(text):
        kind = number.lastgroup
        # A leading zero marks a code, such as a zip code. Only a tag makes a number of it.
        if kind != "code" or event.tag in _CORE_TAGS:
            return attach_spelling(_NUMBER_PARSERS[kind](text), text)
    return text
