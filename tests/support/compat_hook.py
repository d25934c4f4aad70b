"""The `parse` hook for browser-compat-data: each `__compat` object, named by the keys above it."""

import msgspec


def parse(path, content):
    return _features(msgspec.json.decode(content), "")


def _features(node, name):
    for key, value in node.items():
        if key == "__compat":
            value["feature"] = name
            yield value
        elif isinstance(value, dict):
            yield from _features(value, f"{name}.{key}" if name else key)
