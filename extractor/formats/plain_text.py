"""Read the line-based formats whose values are all text: plain lines, INI, and Java's properties."""

import configparser
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ...shared.format.model import Problem
from ...shared.records.fields import Record
from ..problems import FileError
from . import base
from .base import FileContent, ReadHints, decode_text, excerpt_at, line_number_at, quote, repeated_key_problem

# Matches git's conflict marker at the start of a line. Testing for the start last makes the search fast.
_CONFLICT_MARKER = re.compile(r"<<<<<<< (?<![^\n].{8})")
# These name the keys above the first section, and the library's default section. No file can have a
# section of either name, since a name has no line break.
_ABOVE_SECTIONS, _NO_SECTION = "\r", "\n"
_KEY_OR_SECTION = re.compile(r"[\w.-]++(?: [\w.-]++)*+\s*+=(?!=)|\[[\w .-]++\]\s*+$")
_QUOTED_VALUE = re.compile(r"""("[^"]*+"|'[^']*+')\s*+(?:[;#].*)?""")
# Neither `color = #fff` nor `a;b` has a comment.
_INLINE_COMMENT = re.compile(r"(?:^|[ \t])(?:;|#[ \t]).*")
# Matches an entry of a properties file that a backslash continues on the next line.
_CONTINUED_ENTRY = re.compile(r"(?m)^(?![ \t\f]*+[#!])(?:[^\\\n]++|\\.)*+\\\n(?:[^\\\n]++|\\(?s:.))*+")


def _decode_plain_text(data: bytes, hints: ReadHints) -> str:
    """Decode a file, and raise FileError if it has NUL bytes or a merge conflict.

    These formats have so little syntax that they would otherwise take such damage for data.
    """
    text = decode_text(data, hints)
    base.refuse_nul(text)
    if conflict := _CONFLICT_MARKER.search(text):
        raise FileError("syntax", "has a merge conflict; resolve it", line_number_at(text, conflict.start()))
    return text


def read_lines(data: bytes, hints: ReadHints) -> FileContent:
    """Read a file as a list with `{"value": line}` for each line that is neither blank nor a comment."""
    comment = "#" if hints.comment is None else hints.comment
    lines = [line.strip() for line in base.text_lines(_decode_plain_text(data, hints))]
    numbers = [n for n, line in enumerate(lines, 1) if line and not (comment and line.startswith(comment))]
    return FileContent([[{"value": lines[number - 1]} for number in numbers]], numbers)


class _IniParser(configparser.RawConfigParser):
    """An INI parser that keeps the case of keys, stops at a bad line, and gives `[DEFAULT]` no meaning.

    With `strict`, a repeated key or section raises the library's error. Without it, the last value wins.
    """

    SECTCRE = re.compile(r"\[\s*?(?P<header>\r|\S.*?)\]\s*+(?:[;#].*)?$")
    # The library's pattern is quadratic in a run of spaces. Here a line without `=` or `:` has an empty key.
    OPTCRE = re.compile(r"(?P<option>[^=:]*+(?=[=:])|)(?P<vi>[=:]?)\s*+(?P<value>.*)")

    def __init__(self, *, strict: bool) -> None:
        super().__init__(strict=strict, default_section=_NO_SECTION)
        # The number and the text of the line that is being parsed.
        self.line = 0
        self._line_text = ""

    def optionxform(self, optionstr: str) -> str:
        """Return a key unchanged, or raise FileError for a line that has no key. The library calls this."""
        if not optionstr:
            cause = "has a line that is no `[section]`, `key = value` or comment"
            raise FileError("syntax", cause, self.line, detail=excerpt_at(self._line_text, 0))
        return optionstr

    def parse(self, text: str) -> Record:
        """Return a dict with the keys above the first section, and a nested dict for each section."""
        self.read_file(self._normalise_lines(text))
        document = self._read_section(_ABOVE_SECTIONS)
        # The first section is `_ABOVE_SECTIONS`.
        for section in self.sections()[1:]:
            name = section.strip()
            if name in document:
                cause = "has a section named like another key; rename one"
                raise FileError("syntax", cause, detail=quote(name))
            document[name] = self._read_section(section)
        return document

    def _normalise_lines(self, text: str) -> Iterator[str]:
        """Yield the lines for the library, indented only where they continue a value, and count them.

        An indented line continues a value, unless it is plainly a key or a section that was indented by
        mistake. Below `key =` alone, as in setup.cfg, all indented lines are its value.
        """
        yield f"[{_ABOVE_SECTIONS}]"
        # While there is no key to continue, this is deeper than any line's indent.
        key_indent = len(text)
        opens_list = False
        for self.line, self._line_text in enumerate(text.split("\n"), 1):
            stripped = self._line_text.lstrip()
            indent = len(self._line_text) - len(stripped)
            if not stripped or stripped[0] in "#;":
                yield stripped
            elif indent > key_indent and (opens_list or not _KEY_OR_SECTION.match(stripped)):
                yield " " + stripped
            else:
                key_indent = len(text) if stripped[0] == "[" else indent
                # With a second `=`, the last one belongs to the value, as in `key = YQ==`.
                opens_list = stripped.rstrip()[-1] in "=:" and stripped.count("=") < 2
                yield stripped

    def _read_section(self, section: str) -> Record:
        return {key: _clean_ini_value(text) for key, text in self.items(section)}


def _clean_ini_value(text: str) -> str:
    """Return a value without the quotes around it and without a comment after it."""
    if match := _QUOTED_VALUE.fullmatch(text):
        return match[1][1:-1]
    return _INLINE_COMMENT.sub("", text).strip()


def read_ini(data: bytes, hints: ReadHints) -> FileContent:
    """Read an INI file as one dict. The first repeated key or section gives a warning."""
    text = _decode_plain_text(data, hints)
    parser = _IniParser(strict=True)
    try:
        return FileContent([parser.parse(text)])
    except (configparser.DuplicateSectionError, configparser.DuplicateOptionError) as error:
        warning = repeated_key_problem(getattr(error, "option", error.section), parser.line)
    return FileContent([_IniParser(strict=False).parse(text)], problems=[warning])


def read_properties(data: bytes, hints: ReadHints) -> FileContent:
    """Read a Java properties file as one flat dict. A repeated key is a warning, and the last wins."""
    javaproperties: Any = import_module("javaproperties")

    # The library joins lines in quadratic time.
    text = _CONTINUED_ENTRY.sub(_join_continued_lines, _decode_plain_text(data, hints))
    entries: Record = {}
    problems: list[Problem] = []
    line = 0
    try:
        for line, entry in enumerate(javaproperties.parse(text), 1):
            if isinstance(entry, javaproperties.KeyValue):
                if entry.key in entries:
                    problems.append(repeated_key_problem(entry.key, line))
                entries[entry.key] = entry.value
    except javaproperties.InvalidUEscapeError as error:
        cause = "has a `\\u` without four hex digits; write a backslash as `\\\\`"
        raise FileError("syntax", cause, line + 1, detail=quote(error.escape)) from None
    return FileContent([entries], problems=problems)


def _join_continued_lines(entry: re.Match[str]) -> str:
    """Return a continued entry on one line, with blank lines after it to keep later line numbers."""
    one_line, breaks = re.subn(r"\\\n[ \t\f]*+", "", entry[0])
    return one_line + "\n" * breaks
