"""Ids that a collection's collation takes for the same, so that one document would replace the other."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from pymongo.collection import Collection

from .client import Document

# Two parts go into one command, which is at most 16 MB.
_BYTES_PER_PART = 6_000_000
_BYTES_AROUND_AN_ID = 16


def first_clash(collection: Collection[Document], ids: Iterable[str]) -> list[str] | None:
    """Only the server knows the collation's rules, so it groups the ids. It reads one document at most."""
    parts = list(_parts(ids))
    for some in (one + other for one, other in combinations(parts, 2)) if parts[1:] else parts:
        pipeline: list[Document] = [
            {"$limit": 1},
            {"$facet": {"row": [{"$count": "n"}]}},  # One row, also from an empty collection.
            {"$project": {"id": {"$literal": some}}},
            {"$unwind": "$id"},
            {"$group": {"_id": "$id", "ids": {"$push": "$id"}}},
            {"$match": {"ids.1": {"$exists": True}}},
            {"$limit": 1},
        ]
        for group in collection.aggregate(pipeline, allowDiskUse=True):
            return group["ids"]
    return None


def _parts(ids: Iterable[str]) -> Iterator[list[str]]:
    part: list[str] = []
    size = 0
    for entity_id in ids:
        part.append(entity_id)
        if (size := size + len(entity_id.encode()) + _BYTES_AROUND_AN_ID) > _BYTES_PER_PART:
            yield part
            part, size = [], 0
    if part:
        yield part
