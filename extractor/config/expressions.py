"""Expressions: a field's exact name, JMESPath over the record, or a `$` variable."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ...shared.errors import UsageError
from ...shared.records.fields import is_mapping
from ...shared.text import did_you_mean
from ..problems import RecordError


class File(NamedTuple):
    source: str
    revision: str
    path: str


class Parent(NamedTuple):
    """Where a record was found: the value that holds it, up to the document's root."""

    value: Any
    key: str | None
    parent: "Parent | None"
    root: Any
    file: File


# Called with the record, its key and its parent.
Expression = Callable[[Any, str | None, Parent], Any]

_VARIABLES: dict[str, Expression] = {
    "$key": lambda record, key, parent: key,
    "$path": lambda record, key, parent: parent.file.path,
    "$stem": lambda record, key, parent: PurePosixPath(parent.file.path).stem,
    "$source": lambda record, key, parent: parent.file.source,
    "$tag": lambda record, key, parent: parent.file.revision,
    "$root": lambda record, key, parent: parent.root,
    "$parent": lambda record, key, parent: parent.value,
}
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_LOOKS_LIKE_JMESPATH = re.compile(r"\|\||&&|\[[?*]|^\w+\([^)]*$")
MAX_EXPRESSION_CHARACTERS = 2000


def compile_expression(text: str) -> Expression:
    if len(text) > MAX_EXPRESSION_CHARACTERS or text.count("$parent.") > 50:
        raise UsageError(f"An expression takes at most {MAX_EXPRESSION_CHARACTERS:,} characters. Use a hook.")
    if text in _VARIABLES:
        return _VARIABLES[text]
    variable, dot, rest = text.partition(".")
    if dot and variable in ("$root", "$parent"):
        inner = compile_expression(rest)
        if variable == "$root":
            return lambda record, key, parent: inner(parent.root, None, parent)
        return lambda record, key, parent: inner(parent.value, parent.key, parent.parent or parent)
    for name in _VARIABLES if variable.startswith("$") else ():
        if sorted(variable.lower()) in (sorted(name), sorted(f"{name}s")):
            raise UsageError(
                f"`{text}` is no variable. Did you mean `{name}`? Put a field of that name in double quotes."
            )
    search = _jmespath(text)

    def evaluate(record: Any, key: str | None, parent: Parent) -> Any:
        if is_mapping(record) and text in record:
            return record[text]
        return search(record) if search else None

    return evaluate


def _jmespath(text: str) -> Callable[[Any], Any] | None:
    if (compiled := _compiled(text)) is None:
        return None

    def search(record: Any) -> Any:
        try:
            return compiled.search(record)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise RecordError(f"`{text}` failed: {str(error)[:200]}") from None

    return search


@cache
def _compiled(text: str) -> Any:
    """None for text that can only be a field's name, such as `Date added`."""
    if _PLAIN_NAME.fullmatch(text):
        return None
    import jmespath

    try:
        return jmespath.compile(text)
    except (ValueError, RecursionError) as error:
        if _LOOKS_LIKE_JMESPATH.search(text):
            cause = str(error).partition("\n")[0].rstrip(":")
            raise UsageError(
                f"`{text}` is not valid JMESPath ({cause}). Odd names go in double quotes, text in single "
                "quotes, and numbers in backticks."
            ) from None
        return None


def fields_read(text: str) -> list[str]:
    """The names that an expression may look up in the record."""
    if text.partition(".")[0] in _VARIABLES:
        return []
    compiled = _compiled(text)
    return list(dict.fromkeys([text, *(_names(compiled.parsed) if compiled else [])]))


def _names(node: Any) -> Iterator[str]:
    if is_mapping(node):
        if node["type"] == "field":
            yield node["value"]
        for child in node["children"]:
            yield from _names(child)


def key_levels(texts: list[str]) -> set[int]:
    """How many levels above the record `$key` is asked for; 0 is the record's own."""
    return {text.count("$parent.") for text in texts if re.fullmatch(r"(\$parent\.)*\$key", text)}


def nearest_name(text: str, record: Any) -> str:
    return did_you_mean(text, [*(record if is_mapping(record) else []), *_VARIABLES], most=1)
