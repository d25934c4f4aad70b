"""Checks that a 2dsphere index accepts a value: GeoJSON or a pair of coordinates, judged on the sphere."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Any

from .fields import is_list, is_mapping

# A point on the unit sphere, and the great-circle arc between two such points.
Vector = tuple[float, float, float]
Edge = tuple[Vector, Vector]


class _GeometryError(Exception):
    """A value is no valid geometry. The message continues a sentence that starts with the field's name."""


def find_geometry_error(value: Any) -> str | None:
    """Return why a 2dsphere index would refuse the value, or None if the index accepts it.

    The reason continues a sentence that starts with the field's name, such as "has edges that cross".
    """
    try:
        if is_list(value) and value and isinstance(value[0], int | float):
            _parse_position(value)
        elif is_list(value):
            for item in value:
                _check_geometry(item)
        elif value is not None:
            _check_geometry(value)
    except _GeometryError as error:
        return str(error)
    return None


def _check_geometry(value: Any) -> None:
    """Raise _GeometryError unless the value is a valid GeoJSON geometry."""
    kind = value.get("type") if is_mapping(value) else None
    if kind == "GeometryCollection":
        for part in _require_list(value.get("geometries")):
            if is_mapping(part) and part.get("type") == kind:
                raise _GeometryError("has one GeometryCollection inside another")
            _check_geometry(part)
    elif isinstance(kind, str) and kind.removeprefix("Multi") in _CHECKS:
        check = _CHECKS[kind.removeprefix("Multi")]
        coordinates = value.get("coordinates")
        parts = _require_list(coordinates) if kind.startswith("Multi") else [coordinates]
        for part in parts:
            check(part)
    else:
        # A dict of two numbers would be read in the order of its sorted keys: lat before lon.
        raise _GeometryError("is neither a GeoJSON geometry nor a [longitude, latitude] pair")


def _require_list(value: Any) -> list[Any]:
    """Return the value if it is a list with items, and raise _GeometryError otherwise."""
    if not is_list(value) or not value:
        raise _GeometryError("lacks a list of coordinates")
    return value


def _parse_position(value: Any) -> Vector:
    """Check a [longitude, latitude] pair, and return its point on the unit sphere."""
    numbers = _require_list(value)
    if len(numbers) < 2 or any(type(number) not in (int, float) for number in numbers):
        raise _GeometryError("has a position that is not two numbers")
    if abs(numbers[0]) > 180 or abs(numbers[1]) > 90:
        raise _GeometryError("has a position that is out of range (longitude comes first)")
    lon, lat = map(math.radians, numbers[:2])
    return math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)


def _parse_path(value: Any) -> list[Vector]:
    """Return the points of a list of positions, without immediate repeats."""
    return [point for point, _ in groupby(map(_parse_position, _require_list(value)))]


def _check_line(value: Any) -> None:
    if len(_parse_path(value)) < 2:
        raise _GeometryError("has a line without two different positions")


def _check_polygon(value: Any) -> None:
    """Raise _GeometryError unless each ring is closed, has three or more corners, and crosses no edge."""
    rings = [_parse_path(ring) for ring in _require_list(value)]
    for ring in rings:
        if ring[0] != ring[-1]:
            raise _GeometryError("has a ring that doesn't end where it starts")
        if len(ring) < 4 or len(set(ring)) < len(ring) - 1:
            raise _GeometryError("has a ring with under three corners, or with one corner twice")
    edges = [edge for ring in rings for edge in pairwise(ring)]
    if any(_edges_cross(*pair) for pair in _nearby_edge_pairs(edges)):
        raise _GeometryError("has edges that cross")


def _nearby_edge_pairs(edges: list[Edge]) -> Iterator[tuple[Edge, Edge]]:
    """Yield the pairs of edges that overlap along the y axis, which are the only ones that can cross.

    Each edge's extent is widened, since an arc bulges from its chord by up to the square of the chord's
    length.
    """
    spans = [
        (min(a[1], b[1]) - bulge, max(a[1], b[1]) + bulge, (a, b))
        for a, b in edges
        for bulge in [math.dist(a, b) ** 2]
    ]
    active: list[tuple[float, Edge]] = []
    for start, end, edge in sorted(spans):
        active = [other for other in active if other[0] >= start]
        yield from ((edge, other) for _, other in active)
        active.append((end, edge))


def _orientation(a: Vector, b: Vector, c: Vector) -> float:
    """Return a number whose sign tells on which side of the arc from `a` to `b` the point `c` lies.

    Working with differences from `a` keeps the result precise for points that lie close together.
    """
    (bx, by, bz), (cx, cy, cz) = ((p[0] - a[0], p[1] - a[1], p[2] - a[2]) for p in (b, c))
    return a[0] * (by * cz - bz * cy) + a[1] * (bz * cx - bx * cz) + a[2] * (bx * cy - by * cx)


def _edges_cross(one: Edge, other: Edge) -> bool:
    """Return whether two arcs cross. Arcs that share an end don't count."""
    (a, b), (c, d) = one, other
    if a in other or b in other:
        return False
    side = _orientation(a, c, b)
    return (
        side * _orientation(b, d, a) > 0
        and side * _orientation(c, b, d) > 0
        and side * _orientation(d, a, c) > 0
    )


_CHECKS: dict[str, Callable[[Any], object]] = {
    "Point": _parse_position,
    "LineString": _check_line,
    "Polygon": _check_polygon,
}
