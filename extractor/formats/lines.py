"""A list with a value on each line."""

from .base import Content, Hints, plain_text_of


def read_lines(data: bytes, hints: Hints) -> Content:
    comment = "#" if hints.comment is None else hints.comment
    # Files that were joined have a BOM each.
    lines = [line.strip() for line in plain_text_of(data, hints).replace("\n\ufeff", "\n").split("\n")]
    numbers = [
        number for number, line in enumerate(lines, 1) if line and not (comment and line.startswith(comment))
    ]
    return Content([[{"value": lines[number - 1]} for number in numbers]], numbers)
