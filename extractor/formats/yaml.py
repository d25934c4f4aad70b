"""YAML 1.2 with merge keys, built from the C parser's events.

ruamel.yaml's own resolver and constructor take most of its time, turn dates into objects, keep the
first of two equal keys and put no bound on aliases.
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
    Content,
    Hints,
    as_written,
    near,
    quoted,
    repeated_key,
    spelled,
    text_of,
)
from .yaml_events import Events, c_events, masked, may_be_misread, python_events

# Aliases may add this many characters, or 20 times the file's length if that is more.
MAX_ALIAS_CHARACTERS = 32_000_000
_SURELY_QUICK_CHARACTERS = 200_000

_Scalar: Any = events.ScalarEvent
_Alias: Any = events.AliasEvent
_MappingStart: Any = events.MappingStartEvent
_MappingEnd: Any = events.MappingEndEvent
_SequenceEnd: Any = events.SequenceEndEvent

_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = ("tag:yaml.org,2002:str", "!")
_WORDS: dict[str, Any] = {
    "": None,
    "~": None,
    **{
        spelling: value
        for word, value in {"null": None, "true": True, "false": False}.items()
        for spelling in (word, word.title(), word.upper())
    },
}
_NUMBER = re.compile(
    r"(?P<code>[-+]?0[0-9]{1,4000})|(?P<decimal>[-+]?[0-9]{1,4000})"
    r"|(?P<based>0o[0-7]{1,3000}|0x[0-9a-fA-F]{1,3000})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_NUMBERS: dict[str | None, Callable[[str], int | float]] = {
    "code": int,
    "decimal": int,
    "based": lambda text: int(text, 0),
    "float": float,
    "special": lambda text: float(text.replace(".", "")),
}


def read_yaml(data: bytes, hints: Hints) -> Content:
    return parse_yaml(text_of(data, hints))


def parse_yaml(text: str, first_line: int = 1) -> Content:
    """Three ways to get events, the quickest first."""
    # Else a block scalar at the end would depend on whether the editor ends the last line.
    text = text if text.endswith("\n") else text + "\n"

    def built(next_event: Events) -> Content:
        return _Builder(next_event, len(text), first_line).content()

    if not may_be_misread(text):
        with suppress(YAMLError):
            return built(c_events(text))
    try:
        return built(masked(c_events, text))
    except YAMLError as error:
        if len(text) <= _SURELY_QUICK_CHARACTERS and not _is_in_brackets(error):
            with suppress(YAMLError, ValueError, AssertionError), catch_warnings(action="ignore"):
                return built(masked(python_events, text))
        raise _syntax_error(error, text, first_line) from None


def _is_in_brackets(error: YAMLError) -> bool:
    return getattr(error, "context", None) in (
        "while parsing a flow sequence",
        "while parsing a flow mapping",
    )


def _syntax_error(error: Any, text: str, first_line: int) -> FileError:
    """The C parser's messages are constants, so they quote nothing of the file."""
    if (mark := getattr(error, "problem_mark", None)) is None:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + first_line
        return FileError("syntax", f"is not valid YAML: {error.reason}", line)
    if _is_in_brackets(error):
        opening = error.context_mark.line + first_line
        cause = f"is not valid YAML: {error.problem}; check the bracket that opens here"
        return FileError("syntax", cause, opening, detail=f"noticed in line {mark.line + first_line}")
    shown = "".join(text.split("\n", mark.line + 1)[mark.line : mark.line + 1])
    is_tab = shown[mark.column : mark.column + 1] == "\t"
    cause = "a tab stands where only spaces may" if is_tab else error.problem
    return FileError("syntax", f"is not valid YAML: {cause}", mark.line + first_line, detail=near(shown, 0))


class _Builder:
    def __init__(self, next_event: Events, length: int, first_line: int) -> None:
        self._next = next_event
        self._first_line = first_line
        self._alias_limit = max(MAX_ALIAS_CHARACTERS, 20 * length)
        self._alias_characters = 0
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._problems: list[Problem] = []

    def content(self) -> Content:
        documents: list[Any] = []
        while (event := self._next()) is not None:
            if isinstance(event, events.DocumentStartEvent):
                documents.append(self._node(self._next(), 0))
        return Content(documents, problems=self._problems)

    def _node(self, event: Any, depth: int) -> Any:
        kind = event.__class__
        if kind is _Alias:
            return self._alias(event)
        expanded_before = self._alias_characters
        if kind is _Scalar:
            value, last = _scalar(event), event
        elif depth >= MAX_NESTING:
            raise FileError("too-large", TOO_DEEP, self._line(event))
        else:
            value, last = self._mapping(depth + 1) if kind is _MappingStart else self._sequence(depth + 1)
        if event.anchor is not None:
            length = last.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = (value, length + self._alias_characters - expanded_before)
        return value

    def _sequence(self, depth: int) -> tuple[list[Any], Any]:
        items: list[Any] = []
        while (event := self._next()).__class__ is not _SequenceEnd:
            items.append(self._node(event, depth))
        return items, event

    def _mapping(self, depth: int) -> tuple[Record, Any]:
        entries: Record = {}
        merged: Record = {}
        while (event := self._next()).__class__ is not _MappingEnd:
            key = (
                event.value
                if event.__class__ is _Scalar and event.anchor is None
                else self._key(event, depth)
            )
            value = self._node(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                merged = self._merge(value, event) | merged
                continue
            if key in entries:
                self._problems.append(repeated_key(key, self._line(event)))
            entries[key] = value
        return merged | entries if merged else entries, event

    def _key(self, event: Any, depth: int) -> str:
        node = self._node(event, depth)
        key = event.value if event.__class__ is _Scalar else as_written(node)
        if key == "" and event.__class__ is _Scalar and not event.style:
            # It could be the anchor `&a:`, which only the Python parser reads.
            raise MarkedYAMLError(
                problem="an anchor stands where a key belongs", problem_mark=event.start_mark
            )
        if key is None:
            raise FileError(
                "syntax", "has a list or mapping as a key; quote it, if it is text", self._line(event)
            )
        return key

    def _merge(self, value: Any, event: Any) -> Record:
        merged: Record = {}
        for mapping in reversed(value) if is_list(value) else [value]:
            if not is_mapping(mapping):
                raise FileError("syntax", "merges (`<<`) something that is not a mapping", self._line(event))
            merged |= mapping
        return merged

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise FileError(
                "syntax",
                "uses an alias before its anchor is complete; quote text that starts with `*`",
                self._line(event),
                detail=quoted(f"*{event.anchor}"),
            )
        value, length = self._anchors[event.anchor]
        self._alias_characters += length
        if self._alias_characters > self._alias_limit:
            raise FileError(
                "too-large",
                f"has aliases that expand past {self._alias_limit:,} characters",
                self._line(event),
            )
        return value

    def _line(self, event: Any) -> int:
        return event.start_mark.line + self._first_line


def _scalar(event: Any) -> Any:
    text = event.value
    if event.ctag is None:
        if event.style:
            return text
    elif event.tag not in _CORE_TAGS and (event.style or event.tag in _TEXT_TAGS):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] <= "9" and (number := _NUMBER.fullmatch(text)):
        kind = number.lastgroup
        # A leading zero marks a code, such as a zip code. Only a tag makes a number of it.
        if kind != "code" or event.tag in _CORE_TAGS:
            return spelled(_NUMBERS[kind](text), text)
    return text
