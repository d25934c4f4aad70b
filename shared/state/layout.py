"""What a checkpoint's pages hold. The same log always gives the same bytes."""

from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import attrgetter
from sys import intern
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from ..format.model import Aside, Change, Op, Place, Point, RevisionHead
from ..log.pages import Page

Key = TypeVar("Key")

# In place of a page's number, for an entity that was removed.
NO_PAGE = -1

encode = msgspec.msgpack.Encoder().encode


class Table(Struct, Generic[Key]):
    """A sorted mapping, cut into pages."""

    firsts: list[Key] = []
    pages: list[Page] = []


class Listing(Struct):
    """Where one collection's entities are. Each table's values start with numbers of entity pages."""

    pages: list[int] = []
    # Id -> its page, and then every run that changed it.
    ids: Table[str] = msgspec.field(default_factory=Table[str])
    places: Table[Place] = msgspec.field(default_factory=Table[Place])
    # The digest of each value under a unique index -> the pages of those that have it, and by which rules.
    taken: Table[bytes] = msgspec.field(default_factory=Table[bytes])
    unique_rules: bytes = b""


class Contents(Struct, tag="checkpoint-2"):
    """A change to any page's bytes needs a new tag. Checkpoints with another are passed over."""

    point: Point
    # These four are JSON, in which the log spells their records.
    summary: Page
    problems: Page
    claims: Page
    tags: Page
    revisions: list[Page]
    # Each live entity's last change, in the order of those changes.
    entities: list[Page]
    collections: dict[str, Listing]


Revisions = list[tuple[Point, RevisionHead]]

_Head = tuple[str, str, str | None, str, Aside | None, str]
# The number of its head in the page, and its run, op, collection, place and action.
_Shared = tuple[int, int, Op, str, Place, str]
_Group = tuple[_Shared, list[str], list[bytes]]

_HEAD = attrgetter("source", "revision", "commit", "date", "aside", "rereads")
_SHARED = attrgetter("revision", "run", "op", "collection", "place", "action")
_ID, _DOC = attrgetter("id"), attrgetter("doc")
_decode_entities = msgspec.msgpack.Decoder(tuple[list[_Head], list[_Group]]).decode


def encode_entities(changes: Iterable[Change]) -> tuple[bytes, list[tuple[str, Place, list[str]]]]:
    """The page, and its ids by collection and place. Neighbours state once what they share."""
    heads: dict[_Head, int] = {}
    groups: list[_Group] = []
    for (revision, run, op, collection, place, action), alike in groupby(changes, _SHARED):
        shared = (heads.setdefault(_HEAD(revision), len(heads)), run, op, collection, place, action)
        if not groups or groups[-1][0] != shared:
            groups.append((shared, [], []))
        listed = list(alike)
        groups[-1][1].extend(map(_ID, listed))
        groups[-1][2].extend(map(bytes, map(_DOC, listed)))
    return encode((list(heads), groups)), [(shared[3], shared[4], ids) for shared, ids, _ in groups]


def decode_entities(data: bytes) -> Iterator[list[Change]]:
    """In groups that share their collection and place."""
    heads, groups = _decode_entities(data)
    revisions = [RevisionHead(*head) for head in heads]
    for (head, run, op, collection, place, action), ids, docs in groups:
        front = (repeat(op), repeat(intern(collection)), ids, repeat(place))
        yield list(map(Change, *front, docs, repeat(action), repeat(revisions[head]), repeat(run)))
