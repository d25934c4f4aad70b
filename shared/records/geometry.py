"""Whether a 2dsphere index takes a value: GeoJSON or a pair of coordinates, judged on the sphere."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Any

from .fields import is_list, is_mapping

Vector = tuple[float, float, float]
Edge = tuple[Vector, Vector]


class _Flaw(Exception):
    pass


def geometry_flaw(value: Any) -> str | None:
    """As the rest of a sentence about the field."""
    try:
        if is_list(value) and value and isinstance(value[0], int | float):
            _position(value)
        else:
            for item in value if is_list(value) else [] if value is None else [value]:
                _geometry(item)
    except _Flaw as flaw:
        return str(flaw)
    return None


def _geometry(value: Any) -> None:
    kind = value.get("type") if is_mapping(value) else None
    if kind == "GeometryCollection":
        for part in _items(value.get("geometries")):
            if is_mapping(part) and part.get("type") == kind:
                raise _Flaw("has one GeometryCollection inside another")
            _geometry(part)
    elif isinstance(kind, str) and (check := _CHECKS.get(kind.removeprefix("Multi"))):
        coordinates = value.get("coordinates")
        for part in _items(coordinates) if kind.startswith("Multi") else [coordinates]:
            check(part)
    else:
        # A mapping of two numbers would be read in the order of its sorted keys: lat before lon.
        raise _Flaw("is neither a GeoJSON geometry nor a [longitude, latitude] pair")


def _items(value: Any) -> list[Any]:
    if not is_list(value) or not value:
        raise _Flaw("lacks a list of coordinates")
    return value


def _position(value: Any) -> Vector:
    if len(numbers := _items(value)) < 2 or any(type(number) not in (int, float) for number in numbers):
        raise _Flaw("has a position that is not two numbers")
    if abs(numbers[0]) > 180 or abs(numbers[1]) > 90:
        raise _Flaw("has a position that is out of range (longitude comes first)")
    east, north = map(math.radians, numbers[:2])
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


def _path(value: Any) -> list[Vector]:
    return [point for point, _ in groupby(map(_position, _items(value)))]


def _line(value: Any) -> None:
    if len(_path(value)) < 2:
        raise _Flaw("has a line without two different positions")


def _polygon(value: Any) -> None:
    rings = [_path(ring) for ring in _items(value)]
    for ring in rings:
        if ring[0] != ring[-1]:
            raise _Flaw("has a ring that doesn't end where it starts")
        if len(ring) < 4 or len(set(ring)) < len(ring) - 1:
            raise _Flaw("has a ring with under three corners, or with one corner twice")
    if any(_cross(*pair) for pair in _near([edge for ring in rings for edge in pairwise(ring)])):
        raise _Flaw("has edges that cross")


def _near(edges: list[Edge]) -> Iterator[tuple[Edge, Edge]]:
    """The pairs that overlap along one axis. An arc bulges from its chord by less than the chord's square."""
    spans = [
        (min(a[1], b[1]) - bulge, max(a[1], b[1]) + bulge, (a, b))
        for a, b in edges
        for bulge in [math.dist(a, b) ** 2]
    ]
    passing: list[tuple[float, Edge]] = []
    for start, end, edge in sorted(spans):
        passing = [other for other in passing if other[0] >= start]
        yield from ((edge, other) for _, other in passing)
        passing.append((end, edge))


def _turn(a: Vector, b: Vector, c: Vector) -> float:
    """Which side of the arc from a to b has c. Differences keep it precise for points that lie close."""
    (bx, by, bz), (cx, cy, cz) = ((p[0] - a[0], p[1] - a[1], p[2] - a[2]) for p in (b, c))
    return a[0] * (by * cz - bz * cy) + a[1] * (bz * cx - bx * cz) + a[2] * (bx * cy - by * cx)


def _cross(one: Edge, other: Edge) -> bool:
    (a, b), (c, d) = one, other
    if a in other or b in other:
        return False
    side = _turn(a, c, b)
    return side * _turn(b, d, a) > 0 and side * _turn(c, b, d) > 0 and side * _turn(d, a, c) > 0


_CHECKS: dict[str, Callable[[Any], object]] = {"Point": _position, "LineString": _line, "Polygon": _polygon}
