"""JMESPath, with our functions and variables. It is imported only for a config that needs it."""

import hashlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from importlib import import_module
from typing import Any

import msgspec

from ...shared.errors import UsageError
from ...shared.records.fields import is_mapping
from ...shared.text import counted, did_you_mean, shortened
from ..formats.base import as_written
from ..problems import RecordError

_jmespath: Any = import_module("jmespath")
_Functions: Any = import_module("jmespath.functions").Functions
_Interpreter: Any = import_module("jmespath.visitor").TreeInterpreter

QUERY_ERRORS = (ValueError, TypeError, OverflowError, RecursionError)
_VARIABLE = "_variable"
# Those of the search that this thread has under way.
_variables: ContextVar[list[Any]] = ContextVar("variables")


def _on_text(work: Callable[..., Any]) -> Callable[..., Any]:
    """Null stays null, as it does in a path, and a number is taken as it was written."""

    def function(value: Any, *others: Any) -> Any:
        text = as_written(value)
        if (text is None and value is not None) or not all(isinstance(other, str) for other in others):
            raise TypeError("it takes text")
        return None if text is None else work(text, *others)

    return function


def _hash(value: Any) -> str | None:
    """It makes ids, so what it gives must never change."""
    data = (
        value.encode()
        if isinstance(value, str)
        else msgspec.json.encode(value, order="sorted", enc_hook=float)
    )
    return None if value is None else hashlib.sha256(data).hexdigest()[:16]


# Name -> its number of arguments, and the function.
_OURS: dict[str, tuple[int, Callable[..., Any]]] = {
    "split": (2, _on_text(str.split)),
    "lower": (1, _on_text(str.lower)),
    "upper": (1, _on_text(str.upper)),
    "trim": (1, _on_text(str.strip)),
    "replace": (3, _on_text(str.replace)),
    "hash": (1, _hash),
}


def variable_call(number: int) -> str:
    return f"{_VARIABLE}(`{number}`)"


class Query:
    def __init__(self, text: str, with_variable_calls: str) -> None:
        self._text = text
        self._tree = _jmespath.compile(with_variable_calls).parsed
        self._standard = _Functions()
        self._interpreter = _Interpreter(_jmespath.Options(custom_functions=self))

    def search(self, record: Any, variables: list[Any]) -> Any:
        _variables.set(variables)
        try:
            return self._interpreter.visit(self._tree, record)
        except QUERY_ERRORS as error:
            cause = f"`{self._text}` failed, as on a value of the wrong type"
            raise RecordError(cause, detail=shortened(str(error), 200)) from None

    def call_function(self, name: str, arguments: list[Any]) -> Any:
        """What the interpreter asks of its functions."""
        if name == _VARIABLE:
            return _variables.get()[arguments[0]]
        return _OURS[name][1](*arguments) if name in _OURS else self._standard.call_function(name, arguments)

    def fields(self) -> list[str]:
        return [node["value"] for node in _nodes(self._tree, "field")]

    def own_fields(self) -> Iterator[tuple[str, bool]]:
        return _own_fields(self._tree, compared_with=False)

    def mistake(self) -> UsageError | None:
        """A call that could never work."""
        known: dict[str, tuple[int, bool]] = {name: (count, False) for name, (count, _) in _OURS.items()}
        for name, spec in self._standard.FUNCTION_TABLE.items():
            known[name] = (len(spec["signature"]), bool(spec["signature"][-1].get("variadic")))
        for node in _nodes(self._tree, "function_expression"):
            name, given = node["value"], len(node["children"])
            if name in known:
                count, or_more = known[name]
                if given < count or (given > count and not or_more):
                    return UsageError(
                        f"`{name}` takes {counted(count, 'argument')}, and has {given} in `{self._text}`."
                    )
            elif name != _VARIABLE or _VARIABLE in self._text:
                hint = did_you_mean(name, known, 1) or f" There are: {', '.join(sorted(known))}."
                return UsageError(f"`{name}` in `{self._text}` is no function.{hint}")
        return None


def _own_fields(node: Any, *, compared_with: bool) -> Iterator[tuple[str, bool]]:
    if node["type"] == "field":
        yield node["value"], compared_with
    elif node["type"] not in ("expref", "slice"):
        goes_deeper = (
            node["type"] in ("subexpression", "index_expression", "pipe") or "projection" in node["type"]
        )
        for number, child in enumerate(node["children"][:1] if goes_deeper else node["children"]):
            yield from _own_fields(child, compared_with=node["type"] == "comparator" and number == 1)


def _nodes(node: Any, kind: str) -> Iterator[Any]:
    if is_mapping(node):
        if node["type"] == kind:
            yield node
        for child in node["children"]:
            yield from _nodes(child, kind)
