"""The open problems of a collection's files, and whether one that is found again is still the same."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from msgspec import structs

from ...shared.format.claims import place_of
from ...shared.format.model import ANY_MARK, MAX_LISTED_IDS, Place, Problem
from ..digest import digest_of
from ..problems import FILE_CODES, NAMELESS_CODES
from .entities import State

# With more bad records than this, a problem keeps one digest of them all.
_MOST_MARKS = 200
_MOST_MARKS_ON_A_HOLD = 8


def _distinct(marks: Iterable[str]) -> list[str]:
    """Equal records get a number each, so that one more of them shows."""
    return [f"{mark}.{n}" if n else mark for mark, times in Counter(marks).items() for n in range(times)]


def _as_recorded(marks: list[str]) -> list[str]:
    distinct = sorted(_distinct(marks))
    return distinct if len(distinct) <= _MOST_MARKS else [digest_of(distinct)]


def report(state: State, key: str, found: Problem, place: Place, collection: str) -> None:
    """Bad records that only shift are recorded once. One more of them is a new problem."""
    found = structs.replace(found, marks=_as_recorded(found.marks), ids=found.ids[:MAX_LISTED_IDS])
    old = state.problems.get(key)
    if old is None or old.code != found.code or found.code in FILE_CODES:
        state.report(key, found, place, collection)
    elif (old.marks, old.count, old.ids) != (found.marks, found.count, found.ids):
        if max(old.count, found.count) > _MOST_MARKS:
            worse = found.marks != old.marks and found.count >= old.count
        else:
            worse = found.count > old.count or not set(found.marks) <= set(old.marks)
        worse = found.count > old.count if state.rereading else worse
        state.report(key, found, place, collection, worse=worse)


class Suspects:
    """A file's records without an id. Any that appeared or changed just now could be one that vanished."""

    def __init__(self, problems: list[Problem], were_open: list[Problem], *, rereading: bool) -> None:
        self._present: set[str] = set()
        fresh: list[str] = []
        # Under an edited mapping the same records can have other marks.
        self._remarked: list[str] = []
        # Release 1.0.0 kept no marks, but had a problem for each bad record.
        unmarked = sum(not old.code for old in were_open)
        for found in problems:
            if found.code in NAMELESS_CODES:
                self._present.update(marks := _distinct(found.marks))
                old = next(
                    (old for old in were_open if (old.code, old.field) == (found.code, found.field)), None
                )
                if old is None:
                    fresh += marks if found.count > unmarked else []
                elif rereading and found.count <= old.count:
                    self._remarked += (
                        [] if old.marks == _as_recorded(found.marks) else sorted(set(marks) - set(old.marks))
                    )
                elif old.count <= _MOST_MARKS:
                    fresh += sorted(set(marks) - set(old.marks))
                elif old.marks != _as_recorded(found.marks):
                    fresh += marks
        self._fresh = fresh

    def hold(self, so_far: tuple[str, ...]) -> tuple[str, ...]:
        """The reason to hold an id that the file doesn't show, given the one so far. It can be empty."""
        if self._present and (ANY_MARK in so_far or not self._present.isdisjoint(so_far)):
            return so_far
        marks = self._fresh or (self._remarked if so_far else [])
        return (ANY_MARK,) if len(marks) > _MOST_MARKS_ON_A_HOLD else tuple(marks)


class FileProblems:
    def __init__(self, state: State, collection: str, problems: Iterable[Problem]) -> None:
        self._state = state
        self._collection = collection
        self._keys: defaultdict[Place, list[str]] = defaultdict(list)
        for found in problems:
            self._keys[place_of(found)].append(found.key)

    @property
    def places(self) -> Collection[Place]:
        return self._keys

    def at(self, place: Place) -> list[Problem]:
        return [self._state.problems[key] for key in self._keys.get(place, ())]

    def replace(self, place: Place, problems: list[Problem]) -> bool:
        """The file has these problems now. Returns whether any is open."""
        if not problems and place not in self._keys:
            return False
        were_open = self.at(place)
        keys = self._keys_for(place, problems, were_open)
        for key, found in zip(keys, problems, strict=True):
            report(self._state, key, found, place, self._collection)
        if any(found.code in FILE_CODES for found in problems):  # Its records may be as bad as they were.
            keys += [old.key for old in were_open if old.code and old.code not in FILE_CODES]
        for key in sorted({old.key for old in were_open} - set(keys)):
            self._state.resolve(key)
        if keys:
            self._keys[place] = keys
        else:
            del self._keys[place]
        return bool(keys)

    def _keys_for(self, place: Place, problems: list[Problem], were_open: list[Problem]) -> list[str]:
        """A problem that release 1.0.0 opened has no code, and passes its key to the likeliest successor."""
        known = {(old.code, old.field): old.key for old in were_open if old.code}
        uncoded = [old for old in were_open if not old.code]
        keys: list[str] = []
        for found in problems:
            key = known.get((found.code, found.field))
            if key is None and (alike := [old for old in uncoded if old.severity == found.severity]):
                old = max(alike, key=lambda old: (old.record == found.record, old.line == found.line))
                uncoded.remove(old)
                key = old.key
            keys.append(key or digest_of(self._collection, *place, found.code, found.field))
        return keys
