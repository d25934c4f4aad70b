"""A `parse` hook: a tree of any depth -> one record per node."""

import json
from collections.abc import Iterator
from typing import Any


def categories(path: str, content: bytes) -> Iterator[dict[str, Any]]:
    return _walk(json.loads(content), None)


def _walk(nodes: dict[str, Any], parent: str | None) -> Iterator[dict[str, Any]]:
    for name, node in nodes.items():
        own = f"{parent}/{name}" if parent else name
        yield {"path": own, "parent": parent, "title": node["title"]}
        yield from _walk(node.get("children", {}), own)
