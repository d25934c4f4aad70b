"""Read XML files as dicts, with attributes as `@name`, text as `#text`, and children by their names.

The values are built from expat's events, since existing converters join the text around a child and so
reorder it.
"""

import re
from itertools import groupby
from typing import Any, NamedTuple, NoReturn
from xml.parsers import expat

from ...shared.records.fields import Record, is_list, is_mapping
from ..problems import FileError
from .base import BLANK, MAX_NESTING, TOO_DEEP, FileContent, ReadHints, decode_text, quote

# The `#text` of nested elements repeats the text inside them. The repeats may come to this many
# characters, or to 20 times the file's length if that is more.
MAX_REPEATED_CHARACTERS = 32_000_000
# A DTD may declare this many. expat goes through an element's declared attributes at each occurrence.
MAX_DECLARED_ATTRIBUTES = 1000

_SPACE = " \t\r\n"
# These are the names of a paragraph in HTML, TEI and DocBook.
PARAGRAPHS = frozenset(("p", "para"))
# Matches one element's name in a step of `records`, with any brackets after it.
_STEP_PART = re.compile(r'(?:"(?P<quoted>[^"]*)"|(?P<plain>[^."\[\s|]+))(?P<brackets>(?:\[[^\]]*\])*)')
# Matches a reference to an entity beyond XML's five. Comments, CDATA and processing instructions are
# matched only to be passed over.
_ENTITY_OR_INERT = re.compile(
    rb"(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|&(?!(?:lt|gt|amp|quot|apos);)(?P<name>[\w.-]++);"
)
_NO_ENTITIES = "entities are never expanded, so write the text in their place"
_ADVICE = {
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: f"; {_NO_ENTITIES}",
    expat.errors.XML_ERROR_INCORRECT_ENCODING: "; mend the declaration, or set `encoding`",
    expat.errors.XML_ERROR_INVALID_TOKEN: "; look for a bare `&` or `<`, or set `encoding` if it isn't UTF-8",
}

# A finished element: its name, its value, and the start and end of its text among the text chunks.
_Child = tuple[str, Any, int, int]


def read_xml(data: bytes, hints: ReadHints) -> FileContent:
    """Read an XML file as a dict whose only key is the root element's name.

    Unless the hints give an encoding, expat goes by the BOM and the file's own declaration.
    """
    source = decode_text(data, hints).encode() if hints.encoding else data
    # expat allows nothing before the declaration.
    trimmed = source.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not trimmed:
        raise FileError("empty", BLANK)
    lines_above = source.count(b"\n", 0, len(source) - len(trimmed))
    document = _XmlBuilder(hints, trimmed, lines_above).build()
    _make_lists(document, [part for step in hints.records for part in _parse_step(step)])
    return FileContent([document])


class _XmlBuilder:
    """A builder of one XML file's value from expat's events.

    `lines_above` is the number of blank lines that were cut from the start of `source`, for error messages.
    """

    def __init__(self, hints: ReadHints, source: bytes, lines_above: int) -> None:
        self._source = source
        self._lines_above = lines_above
        # These name the elements that are always lists, and those that are read as their whole text, in
        # place of their children. A dotted name also counts by its last part.
        self._lists = {name for path in hints.lists for name in (path, path.rpartition(".")[2])}
        self._texts = {name for path in hints.texts for name in (path, path.rpartition(".")[2])}
        self._characters_left = max(MAX_REPEATED_CHARACTERS, 20 * len(source))
        self._declared_attributes = 0
        self._has_doctype = False
        # All the text so far, in order. An element's text is a slice of this list.
        self._text_chunks: list[str] = []
        # The stack of open elements, each as its attributes, its children and its first text chunk's index.
        # The bottom entry collects the root element.
        self._open_elements: list[tuple[dict[str, str], list[_Child], int]] = [({}, [], 0)]
        self._parser = parser = expat.ParserCreate("utf-8" if hints.encoding else None)
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._text_chunks.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.AttlistDeclHandler = self._count_attribute
        parser.StartDoctypeDeclHandler = self._note_doctype

    def build(self) -> Record:
        """Parse the source, and return the root element's value under its name, or raise FileError."""
        try:
            self._parser.Parse(self._source, True)
        except expat.ExpatError as error:
            reason = expat.errors.messages[error.code]
            cause = f"is not valid XML: {reason}{_ADVICE.get(reason, '')}"
            raise FileError("syntax", cause, error.lineno + self._lines_above) from None
        except (ValueError, LookupError):
            cause = "declares an encoding that needs the key `encoding`; set it"
            raise FileError("encoding", cause, 1) from None
        if self._has_doctype:
            self._refuse_entity_references()
        ((name, value, _, _),) = self._open_elements[0][1]
        return {name: value}

    def _refuse_entity_references(self) -> None:
        """Search the source for a reference to a custom entity, and raise FileError if there is one.

        In an attribute, expat silently drops an entity that an unread DTD might declare.
        """
        # Dropping the NULs lets the pattern match in UTF-16 too.
        for match in _ENTITY_OR_INERT.finditer(self._source.replace(b"\0", b"")):
            if match["name"]:
                line = match.string.count(b"\n", 0, match.start()) + 1 + self._lines_above
                raise _entity_error(match["name"].decode(), line)

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open_elements) > MAX_NESTING:
            raise FileError("too-large", TOO_DEEP, self._line())
        self._open_elements.append((attributes, [], len(self._text_chunks)))

    def _end_element(self, name: str) -> None:
        """Make the value of the element that ends, and add it to its parent's children.

        The value is a dict if the element has attributes or children, else its text, else None.
        """
        attributes, children, start = self._open_elements.pop()
        fields: Record = {f"@{key}": text for key, text in attributes.items()} if attributes else {}
        if not children:
            text = "".join(self._text_chunks[start:])
        elif name in self._texts:
            text = self._join_nested_text(start)
        else:
            self._add_children(fields, children)
            text = self._join_nested_text(start) if self._has_own_text(children, start) else ""
        if not attributes or attributes.get("xml:space") != "preserve":
            text = text.strip(_SPACE)
        if fields and text:
            fields["#text"] = text
        self._open_elements[-1][1].append((name, fields or text or None, start, len(self._text_chunks)))

    def _add_children(self, fields: Record, children: list[_Child]) -> None:
        """Add the children to an element's fields by name, as a list where a name repeats.

        Add `#order`, the children's names in order, where the fields alone would lose an order that matters.
        """
        repeats = False
        for name, value, _, _ in children:
            if name not in fields:
                fields[name] = [value] if name in self._lists else value
                continue
            repeats = True
            earlier = fields[name]
            if is_list(earlier):
                earlier.append(value)
            else:
                fields[name] = [earlier, value]
        if repeats or not fields.keys().isdisjoint(PARAGRAPHS):
            names = [child[0] for child in children]
            distinct = set(names)
            # Fields can't tell `a b a` from `a a b`, nor whether a title comes before the paragraphs.
            implied_runs = len(distinct) if PARAGRAPHS.isdisjoint(distinct) else 1
            if sum(1 for _ in groupby(names)) > implied_runs:
                fields["#order"] = names

    def _has_own_text(self, children: list[_Child], start: int) -> bool:
        """Return whether the element that ends has any text but whitespace outside its children."""
        between: list[str] = []
        for _, _, first, end in children:
            between += self._text_chunks[start:first]
            start = end
        return bool("".join(between + self._text_chunks[start:]).strip(_SPACE))

    def _join_nested_text(self, start: int) -> str:
        """Return all the text from chunk `start` on, and count it against the limit on repeated text."""
        text = "".join(self._text_chunks[start:])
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
            cause = f"declares over {MAX_DECLARED_ATTRIBUTES:,} attributes"
            raise FileError("too-large", cause, self._line())

    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._lines_above


def _entity_error(name: str, line: int) -> FileError:
    return FileError("syntax", f"has an entity; {_NO_ENTITIES}", line, detail=quote(name))


class _PathPart(NamedTuple):
    """An element's name in the path that `records` takes from the root to the records."""

    name: str
    # Whether brackets follow the name, as in `shelf[]`.
    has_brackets: bool
    # Whether the name is the last of its step.
    ends_step: bool


def _parse_step(step: str) -> list[_PathPart]:
    """Return the element names in one step of `records`, such as `shop.shelf[].book`."""
    matches = list(_STEP_PART.finditer(step))
    return [
        _PathPart(part["quoted"] or part["plain"], bool(part["brackets"]), part is matches[-1])
        for part in matches
    ]


def _make_lists(parent: Record, path: list[_PathPart]) -> None:
    """Change the value in place, so that it has a list wherever the `records` path expects one.

    XML can't show that a single child is a list of one, or that no child is an empty list. A single dict at
    the end of a step stays as it is, since `records` takes a dict for one record.
    """
    if not path or path[0].name not in parent:
        return
    part, *rest = path
    value = parent[part.name]
    items = value if is_list(value) else [value]
    if rest:
        child = rest[0]
        child_is_list = (child.ends_step or child.has_brackets) and not child.name.startswith("@")
        for index, item in enumerate(items):
            childless = item is None or (is_mapping(item) and all(key.startswith("@") for key in item))
            if childless and child_is_list:
                items[index] = (item or {}) | {child.name: []}
            elif is_mapping(item):
                _make_lists(item, rest)
    needs_list = is_list(value) or part.has_brackets or (part.ends_step and not is_mapping(items[0]))
    parent[part.name] = items if needs_list else items[0]
