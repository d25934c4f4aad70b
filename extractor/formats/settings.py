"""INI and Java's properties: keys whose values are text."""

import configparser
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ...shared.format.model import Problem
from ...shared.records.fields import Record
from ..problems import FileError
from .base import Content, Hints, near, plain_text_of, quoted, repeated_key

# No file has these sections, since a name is one line.
_ABOVE_SECTIONS, _NO_SECTION = "\r", "\n"
_KEY_OR_SECTION = re.compile(r"[\w.-]++(?: [\w.-]++)*+\s*+=(?!=)|\[[\w .-]++\]\s*+$")
_QUOTED_VALUE = re.compile(r"""("[^"]*+"|'[^']*+')\s*+(?:[;#].*)?""")
# Not `color = #fff`, nor `a;b`.
_INLINE_COMMENT = re.compile(r"(?:^|[ \t])(?:;|#[ \t]).*")
_CONTINUED_ENTRY = re.compile(
    r"(?m)^(?![ \t\f]*+[#!])(?:[^\\\n]++|\\.)*+\\\n(?:[^\\\n]++|\\(?s:.))*+",
)


class _IniParser(configparser.RawConfigParser):
    """Keeps the case of keys, stops at the first bad line, and gives `[DEFAULT]` no meaning."""

    SECTCRE = re.compile(r"\[\s*?(?P<header>\r|\S.*?)\]\s*+(?:[;#].*)?$")
    # The library's own is quadratic in a run of spaces. A line without `=` or `:` gets an empty key.
    OPTCRE = re.compile(r"(?P<option>[^=:]*+(?=[=:])|)(?P<vi>[=:]?)\s*+(?P<value>.*)")

    def __init__(self, *, strict: bool) -> None:
        super().__init__(strict=strict, default_section=_NO_SECTION)
        self.line, self._text = 0, ""

    def optionxform(self, optionstr: str) -> str:
        if not optionstr:
            cause = "has a line that is no `[section]`, `key = value` or comment"
            raise FileError("syntax", cause, self.line, detail=near(self._text, 0))
        return optionstr

    def parse(self, text: str) -> Record:
        self.read_file(self._lines(text))
        document = self._entries(_ABOVE_SECTIONS)
        for section in self.sections()[1:]:
            if (name := section.strip()) in document:
                raise FileError(
                    "syntax", "has a section named like another key; rename one", detail=quoted(name)
                )
            document[name] = self._entries(section)
        return document

    def _lines(self, text: str) -> Iterator[str]:
        """An indented line continues a value, unless it is plainly a key or a section that slipped."""
        yield f"[{_ABOVE_SECTIONS}]"
        key_indent, opens_list = len(text), False
        for self.line, self._text in enumerate(text.split("\n"), 1):
            bare = self._text.lstrip()
            indent = len(self._text) - len(bare)
            if not bare or bare[0] in "#;":
                yield bare
            elif indent > key_indent and (opens_list or not _KEY_OR_SECTION.match(bare)):
                yield " " + bare
            else:
                # Below `key =` alone, as in setup.cfg, all indented lines are its value.
                key_indent = len(text) if bare[0] == "[" else indent
                opens_list = bare.rstrip()[-1] in "=:" and bare.count("=") < 2
                yield bare

    def _entries(self, section: str) -> Record:
        return {key: _ini_value(text) for key, text in self.items(section)}


def _ini_value(text: str) -> str:
    if found := _QUOTED_VALUE.fullmatch(text):
        return found[1][1:-1]
    return _INLINE_COMMENT.sub("", text).strip()


def read_ini(data: bytes, hints: Hints) -> Content:
    text = plain_text_of(data, hints)
    parser = _IniParser(strict=True)
    try:
        return Content([parser.parse(text)])
    except (configparser.DuplicateSectionError, configparser.DuplicateOptionError) as error:
        repeat = repeated_key(getattr(error, "option", error.section), parser.line)
    return Content([_IniParser(strict=False).parse(text)], problems=[repeat])


def read_properties(data: bytes, hints: Hints) -> Content:
    javaproperties: Any = import_module("javaproperties")

    # The library joins lines in quadratic time.
    text = _CONTINUED_ENTRY.sub(_on_one_line, plain_text_of(data, hints))
    entries: Record = {}
    problems: list[Problem] = []
    line = 0
    try:
        for line, entry in enumerate(javaproperties.parse(text), 1):
            if isinstance(entry, javaproperties.KeyValue):
                if entry.key in entries:
                    problems.append(repeated_key(entry.key, line))
                entries[entry.key] = entry.value
    except javaproperties.InvalidUEscapeError as error:
        cause = "has a `\\u` without four hex digits; write a backslash as `\\\\`"
        raise FileError("syntax", cause, line + 1, detail=quoted(error.escape)) from None
    return Content([entries], problems=problems)


def _on_one_line(entry: re.Match[str]) -> str:
    """Blank lines follow it, so that later lines keep their numbers."""
    joined, breaks = re.subn(r"\\\n[ \t\f]*+", "", entry[0])
    return joined + "\n" * breaks
