"""A list with a value on each line."""

from .base import Content, Hints, lines_of, plain_text_of


def read_lines(data: bytes, hints: Hints) -> Content:
    comment = "#" if hints.comment is None else hints.comment
    lines = [line.strip() for line in lines_of(plain_text_of(data, hints))]
    numbers = [
        number for number, line in enumerate(lines, 1) if line and not (comment and line.startswith(comment))
    ]
    return Content([[{"value": lines[number - 1]} for number in numbers]], numbers)
