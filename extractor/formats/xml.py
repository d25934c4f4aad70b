"""XML: attributes as `@name`, text as `#text`, and children by their names.

The values are built from expat's events, since converters join the text around a child and so reorder it.
"""

import re
from itertools import groupby
from typing import Any, NamedTuple, NoReturn
from xml.parsers import expat

from ...shared.records.fields import Record, is_list, is_mapping
from ..problems import FileError
from .base import BLANK, MAX_NESTING, TOO_DEEP, Content, Hints, quoted, text_of

# Nested elements each repeat the text inside them. It may come to this, or 20 times the file's length.
MAX_REPEATED_CHARACTERS = 32_000_000
# expat goes through all that are declared for an element at each of its occurrences.
MAX_DECLARED_ATTRIBUTES = 1000

_SPACE = " \t\r\n"
# As in HTML, TEI and DocBook.
PARAGRAPHS = frozenset(("p", "para"))
_STEP_PART = re.compile(r'(?:"(?P<quoted>[^"]*)"|(?P<plain>[^."\[\s|]+))(?P<brackets>(?:\[[^\]]*\])*)')
_ENTITY_OR_INERT = re.compile(
    rb"(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|&(?!(?:lt|gt|amp|quot|apos);)(?P<name>[\w.-]++);"
)
_NO_ENTITIES = "entities are never expanded, so write the text in their place"
_ADVICE = {
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: f"; {_NO_ENTITIES}",
    expat.errors.XML_ERROR_INCORRECT_ENCODING: "; mend the declaration, or set `encoding`",
    expat.errors.XML_ERROR_INVALID_TOKEN: "; look for a bare `&` or `<`, or set `encoding` if it isn't UTF-8",
}

# Its name, its value, and where its pieces of text start and end.
_Child = tuple[str, Any, int, int]


def read_xml(data: bytes, hints: Hints) -> Content:
    """Without `encoding`, expat goes by the BOM and the file's own declaration."""
    source = text_of(data, hints).encode() if hints.encoding else data
    # expat allows nothing before the declaration.
    trimmed = source.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not trimmed:
        raise FileError("empty", BLANK)
    document = _Builder(hints, trimmed, source.count(b"\n", 0, len(source) - len(trimmed))).document()
    _make_lists(document, [part for step in hints.records for part in _parts(step)])
    return Content([document])


class _Builder:
    def __init__(self, hints: Hints, source: bytes, lines_above: int) -> None:
        self._source, self._lines_above = source, lines_above
        self._lists = {name for path in hints.lists for name in (path, path.rpartition(".")[2])}
        self._texts = {name for path in hints.texts for name in (path, path.rpartition(".")[2])}
        self._characters_left = max(MAX_REPEATED_CHARACTERS, 20 * len(source))
        self._declared_attributes = 0
        self._has_doctype = False
        # All text so far, in order. An element's is a slice of it.
        self._pieces: list[str] = []
        # For each open element: its attributes, its children, and where its pieces start.
        self._open: list[tuple[dict[str, str], list[_Child], int]] = [({}, [], 0)]
        self._parser = parser = expat.ParserCreate("utf-8" if hints.encoding else None)
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._pieces.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.AttlistDeclHandler = self._count_attribute
        parser.StartDoctypeDeclHandler = self._note_doctype

    def document(self) -> Record:
        try:
            self._parser.Parse(self._source, True)
        except expat.ExpatError as error:
            cause = expat.errors.messages[error.code]
            advice = _ADVICE.get(cause, "")
            raise FileError(
                "syntax", f"is not valid XML: {cause}{advice}", error.lineno + self._lines_above
            ) from None
        except (ValueError, LookupError):
            raise FileError(
                "encoding", "declares an encoding that needs the key `encoding`; set it", 1
            ) from None
        # In an attribute, expat silently drops an entity that an unread DTD might declare.
        for found in _ENTITY_OR_INERT.finditer(self._source.replace(b"\0", b"")) if self._has_doctype else ():
            if found["name"]:
                line = found.string.count(b"\n", 0, found.start()) + 1 + self._lines_above
                raise _entity_error(found["name"].decode(), line)
        ((name, value, _, _),) = self._open[0][1]
        return {name: value}

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_NESTING:
            raise FileError("too-large", TOO_DEEP, self._line())
        self._open.append((attributes, [], len(self._pieces)))

    def _end(self, name: str) -> None:
        attributes, children, start = self._open.pop()
        fields: Record = {f"@{key}": text for key, text in attributes.items()} if attributes else {}
        if not children:
            text = "".join(self._pieces[start:])
        elif name in self._texts:
            text = self._whole_text(start)
        else:
            self._add_children(fields, children)
            text = self._whole_text(start) if self._has_own_text(children, start) else ""
        if not attributes or attributes.get("xml:space") != "preserve":
            text = text.strip(_SPACE)
        if fields and text:
            fields["#text"] = text
        self._open[-1][1].append((name, fields or text or None, start, len(self._pieces)))

    def _add_children(self, fields: Record, children: list[_Child]) -> None:
        repeats = False
        for name, value, _, _ in children:
            if name not in fields:
                fields[name] = [value] if name in self._lists else value
                continue
            repeats = True
            if is_list(known := fields[name]):
                known.append(value)
            else:
                fields[name] = [known, value]
        if repeats or not fields.keys().isdisjoint(PARAGRAPHS):
            names = [child[0] for child in children]
            kinds = set(names)
            # Fields can't tell `a b a` from `a a b`, nor whether a title comes before the paragraphs.
            if sum(1 for _ in groupby(names)) > (len(kinds) if PARAGRAPHS.isdisjoint(kinds) else 1):
                fields["#order"] = names

    def _has_own_text(self, children: list[_Child], start: int) -> bool:
        between: list[str] = []
        for _, _, first, end in children:
            between += self._pieces[start:first]
            start = end
        return bool("".join(between + self._pieces[start:]).strip(_SPACE))

    def _whole_text(self, start: int) -> str:
        text = "".join(self._pieces[start:])
        self._characters_left -= len(text)
        if self._characters_left < 0:
            raise FileError("too-large", "has text inside too many levels of other text", self._line())
        return text

    def _refuse_entity(self, name: str, *_: object) -> NoReturn:
        raise _entity_error(name, self._line())

    def _note_doctype(self, *_: object) -> None:
        self._has_doctype = True

    def _count_attribute(self, *_: object) -> None:
        self._declared_attributes += 1
        if self._declared_attributes > MAX_DECLARED_ATTRIBUTES:
            raise FileError(
                "too-large", f"declares over {MAX_DECLARED_ATTRIBUTES:,} attributes", self._line()
            )

    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._lines_above


def _entity_error(name: str, line: int) -> FileError:
    return FileError("syntax", f"has an entity; {_NO_ENTITIES}", line, detail=quoted(name))


class _Part(NamedTuple):
    """An element on the way to the records."""

    name: str
    has_brackets: bool
    ends_step: bool


def _parts(step: str) -> list[_Part]:
    found = list(_STEP_PART.finditer(step))
    return [
        _Part(part["quoted"] or part["plain"], bool(part["brackets"]), part is found[-1]) for part in found
    ]


def _make_lists(holder: Record, path: list[_Part]) -> None:
    """No child, one or many make no difference to `records`. A single mapping is a record as it is."""
    if not path or path[0].name not in holder:
        return
    part, *rest = path
    value = holder[part.name]
    items = value if is_list(value) else [value]
    for index, item in enumerate(items if rest else ()):
        childless = item is None or (is_mapping(item) and all(key.startswith("@") for key in item))
        if childless and (rest[0].ends_step or rest[0].has_brackets) and not rest[0].name.startswith("@"):
            items[index] = (item or {}) | {rest[0].name: []}
        elif is_mapping(item):
            _make_lists(item, rest)
    listed = is_list(value) or part.has_brackets or (part.ends_step and not is_mapping(items[0]))
    holder[part.name] = items if listed else items[0]
