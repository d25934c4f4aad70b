"""Expressions: a field's exact name, JMESPath over the record, or a `$` variable."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from ...shared.errors import UsageError
from ...shared.lazy import lazy_pattern
from ...shared.records.fields import is_mapping
from ...shared.text import did_you_mean

if TYPE_CHECKING:
    from .queries import Query


class File(NamedTuple):
    source: str
    revision: str
    path: str


class Parent(NamedTuple):
    """Where a record was found: the value that holds it, up to the document's root."""

    value: Any
    key: str | None
    position: int
    parent: "Parent | None"
    root: Any
    file: File


# Called with the record, its key, its position and its parent.
Expression = Callable[[Any, str | None, int, Parent], Any]


@lru_cache(64)
def _path(path: str) -> PurePosixPath:
    return PurePosixPath(path)


_VARIABLES: dict[str, Expression] = {
    "$key": lambda record, key, position, parent: key,
    "$index": lambda record, key, position, parent: position,
    "$path": lambda record, key, position, parent: parent.file.path,
    "$stem": lambda record, key, position, parent: _path(parent.file.path).stem,
    "$dir": lambda record, key, position, parent: parent.file.path.rpartition("/")[0].rpartition("/")[2],
    "$source": lambda record, key, position, parent: parent.file.source,
    "$tag": lambda record, key, position, parent: parent.file.revision,
    "$root": lambda record, key, position, parent: parent.root,
    "$parent": lambda record, key, position, parent: parent.value,
}
_PLAIN_NAME = lazy_pattern(r"[A-Za-z_][A-Za-z0-9_]*")
_LOOKS_LIKE_JMESPATH = lazy_pattern(r"\|\||&&|==|\[[?*]|^\w+\([^)]*$")
# Quoted names, text and literals are matched only to be passed over.
_VARIABLE_INSIDE = lazy_pattern(
    r"""(?s)(["'`])(?:\\.|(?!\1).)*\1|(?<![\w.])((?:\$parent\.)*\$[A-Za-z_]\w*)"""
)
_ENCLOSED = lazy_pattern(r"""(["'`]).*?\1|\[.*\]|\(.*\)""")
_COMPARES = lazy_pattern(r"[=!]=|[<>]|&&")
_COULD_BE_A_COLUMN = lazy_pattern(r"\$\w+|\w+ ?\(\w*\)")
_MEANT_AS_CODE = lazy_pattern(r"^(true|false|-?[\d.]+)$|[<>]|!=| [=*+] ")
MAX_EXPRESSION_CHARACTERS = 2000


def variables_in(text: str) -> list[str]:
    """Each with any `$parent.` in front of it."""
    return [match[2] for match in _VARIABLE_INSIDE.finditer(text) if match[2]]


def uses(text: str, variable: str) -> bool:
    return any(name.rpartition(".")[2] == variable for name in variables_in(text))


def key_levels(texts: list[str]) -> set[int]:
    """How many levels above the record `$key` is asked for; 0 is the record's own."""
    return {name.count(".") for text in texts for name in variables_in(text) if name.endswith("$key")}


def compile_expression(text: str) -> Expression:
    if len(text) > MAX_EXPRESSION_CHARACTERS or text.count("$parent.") > 50:
        raise UsageError(f"An expression takes at most {MAX_EXPRESSION_CHARACTERS:,} characters. Use a hook.")
    if text in _VARIABLES:
        return _VARIABLES[text]
    if _is_over_another_level(text):
        variable, _, rest = text.partition(".")
        inner = compile_expression(rest)
        if isinstance(mistake := _query(rest), UsageError) and not rest.startswith("$"):
            raise mistake
        if variable == "$root":
            return lambda record, key, position, parent: inner(parent.root, None, 0, parent)
        return lambda _, key, position, parent: inner(
            parent.value, parent.key, parent.position, parent.parent or parent
        )
    query = _query(text)
    if isinstance(query, UsageError) and not _COULD_BE_A_COLUMN.fullmatch(text):
        raise query
    if query is None or isinstance(query, UsageError):
        return lambda record, key, position, parent: record.get(text) if is_mapping(record) else None
    variables = [compile_expression(name) for name in variables_in(text)]

    def evaluate(record: Any, key: str | None, position: int, parent: Parent) -> Any:
        if is_mapping(record) and text in record:
            return record[text]
        return query.search(record, [variable(record, key, position, parent) for variable in variables])

    return evaluate


def _is_over_another_level(text: str) -> bool:
    """All of `$parent.a || b` is about the parent. Beside a variable or compared, it is just a value."""
    compares = _COMPARES.search(_ENCLOSED.sub("", text))
    return text.startswith(("$root.", "$parent.")) and len(variables_in(text)) == 1 and not compares


def _is_over_the_record(text: str) -> bool:
    return text not in _VARIABLES and not _is_over_another_level(text)


def unless_a_column(text: str) -> UsageError | None:
    """The mistake in `size(cm)`, `$id` or `a > 5`, unless a record has a field of just that name."""
    if not _is_over_the_record(text):
        return None
    if (query := _query(text)) is None and _MEANT_AS_CODE.search(text):
        return UsageError(
            f"`{text}` is neither a field nor valid JMESPath. Numbers, true and false go in backticks, text "
            "in single quotes, and a field that may be absent in double quotes. It has `==`, `&&` and `||`; "
            "arithmetic takes a `transform` hook."
        )
    return query if isinstance(query, UsageError) else None


def as_expression(field: str) -> str:
    """The expression for a field's name."""
    import json

    try:
        if not field.startswith("$") and _query(field) is None:
            return field
    except UsageError:
        pass
    return json.dumps(field, ensure_ascii=False)


@cache
def _query(text: str) -> "Query | UsageError | None":
    """None for text that can only be a field's name, such as `Date added`.

    A mistake that the text could also be a name for is returned, and any other raised.
    """
    if _PLAIN_NAME.fullmatch(text):
        return None
    names = [name.rpartition(".")[2] for name in variables_in(text)]
    unknown = next((name for name in names if name not in _VARIABLES), None)
    if unknown and (meant := _meant_variable(unknown)):
        raise UsageError(
            f"`{unknown}` is no variable. Did you mean `{meant}`? Put a field of that name in double quotes."
        )
    from .queries import QUERY_ERRORS, Query, variable_call

    numbers = iter(range(len(names)))
    try:
        query = Query(
            text, _VARIABLE_INSIDE.sub(lambda m: variable_call(next(numbers)) if m[2] else m[0], text)
        )
    except QUERY_ERRORS as error:
        if _LOOKS_LIKE_JMESPATH.search(text):
            cause = str(error).partition("\n")[0].rstrip(":")
            raise UsageError(
                f"`{text}` is not valid JMESPath ({cause}). Odd names go in double quotes, text in single "
                "quotes, and numbers in backticks."
            ) from None
        return None
    if unknown:
        return UsageError(
            f"`{unknown}` is no variable; they are {', '.join(_VARIABLES)}. "
            "Put a field of that name in double quotes."
        )
    return query.mistake() or query


def _meant_variable(name: str) -> str | None:
    shuffled = [known for known in _VARIABLES if sorted(name.lower()) in (sorted(known), sorted(f"{known}s"))]
    return next(iter(shuffled or get_close_matches(name, _VARIABLES, 1, 0.85)), None)


def fields_read(text: str) -> list[str]:
    """The names that an expression may look up in the record."""
    if not _is_over_the_record(text):
        return []
    query = _query(text)
    return list(
        dict.fromkeys([text, *([] if query is None or isinstance(query, UsageError) else query.fields())])
    )


def own_fields(text: str) -> dict[str, bool]:
    """The record's own fields that it reads, each with whether it is the right side of a comparison."""
    query = _query(text) if _is_over_the_record(text) else None
    if query is None or isinstance(query, UsageError):
        return {text: False} if fields_read(text) else {}
    return dict(query.own_fields())


@lru_cache(256)
def nearest_name(text: str, *names: str) -> str:
    return did_you_mean(text, [*names, *_VARIABLES], most=1)
