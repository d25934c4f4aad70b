"""Running a candidate's mappings over all its files, so that what is written is known to work.

Only errors that stay open fail a run, and those are the newest revision's, so it stands for the history.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...shared.records.fields import Record
from ...shared.text import a_few
from ..config.expressions import File
from ..config.schema import Collection
from ..formats.base import Content
from ..mapping.locate import Locator
from ..mapping.mapper import Mapper
from ..problems import FileError
from .candidates import Candidate
from .fidelity import Spellings, with_xml_keys
from .groups import escaped
from .ids import Id
from .library import Library, Sampled
from .selection import selected_files

# With more bad files than this, the mapping is at fault.
MOST_BAD_FILES = 20
MOST_EXCLUSIONS = 200


@dataclass
class Outcome:
    keys: Record
    entities: int = 0
    # The first entity, by id.
    sample: Record = field(default_factory=Record)
    # Path -> why `files` leaves it out.
    left_out: dict[str, str] = field(default_factory=dict[str, str])
    # Why it can't sync with exit 0.
    failure: str = ""


class _Attempt:
    """One choice of id."""

    def __init__(self, keys: Record) -> None:
        self.keys = keys
        self.digests: dict[str, int] = {}
        self.bad_files: dict[str, str] = {}
        self.sample: Record = {}
        self._mapper = Mapper("trial", Collection.model_validate(keys), Path())

    def see(self, path: str, content: Content) -> None:
        if len(self.bad_files) > MOST_BAD_FILES:
            return
        parsed = self._mapper.from_content(File("", "", path), content)
        digests = {entity_id: hash(doc) for entity_id, doc in parsed.records.items()}
        if error := next((found for found in parsed.problems if found.severity == "error"), None):
            self.bad_files[path] = f"line {error.line}: {error.cause}" if error.line else error.cause
        elif any(self.digests.get(entity_id, digest) != digest for entity_id, digest in digests.items()):
            self.bad_files[path] = "has an id that another file has"
        else:
            self.digests |= digests
            if not self.sample and (first := next(iter(parsed.records), None)):
                self.sample = {first: msgspec.json.decode(parsed.records[first])}


def tried(candidate: Candidate, library: Library, *, in_full: bool) -> Outcome:
    """Without `in_full`, only the sample is read, and the count is an estimate."""
    group, reading = candidate.group, candidate.group.reading
    if reading.format == "xml":
        reading = with_xml_keys(reading, candidate.records)
    globs, paths = (
        selected_files(group, library) if in_full else (group.globs, [f.path for f in group.sample])
    )
    located = {"records": candidate.place.path} if candidate.place.path else {}
    spellings = Spellings(bare_text=reading.format in ("yaml", "markdown"))
    spellings.see(candidate.records)

    def keys_for(parts: Id) -> Record:
        optional = {
            "where": " && ".join(f"$key != '{key}'" for key in candidate.odd_keys),
            "set": {"position": "$index"} if candidate.is_ordered else {},
            "types": spellings.types,
        }
        keys = {"files": globs, **reading.keys(paths), **located, "id": _one_or_many(parts)}
        return keys | {key: value for key, value in optional.items() if value}

    ids = [[*parts] for parts in dict.fromkeys(map(tuple, candidate.ids()))]
    attempts = [_Attempt(keys_for(parts)) for parts in ids]
    locator = Locator([*located.values()], ids[0])
    unreadable: dict[str, str] = {}
    for path, content in library.contents(paths, reading):
        if isinstance(content, FileError):
            unreadable[path] = str(content)
            continue
        if Sampled(path, reading, content).is_foreign:
            unreadable[path] = "is prose, a schema or a deployment"
            continue
        for attempt in attempts:
            attempt.see(path, content)
        spellings.see([*_records(locator, path, content)])
    best = min(attempts, key=lambda attempt: len(attempt.bad_files))
    left_out = unreadable | best.bad_files
    keys = keys_for(ids[attempts.index(best)])
    if len(best.bad_files) > MOST_BAD_FILES or len(left_out) > MOST_EXCLUSIONS or not best.digests:
        causes = [f"{path} {cause}" for path, cause in left_out.items()] or ["it has no records"]
        return Outcome(keys | {"files": _one_or_many(globs)}, candidate.entities, failure=a_few(causes, 1))
    keys["files"] = _one_or_many([*globs, *(f"!{escaped(path)}" for path in left_out)])
    return Outcome(keys, len(best.digests) if in_full else candidate.entities, best.sample, left_out)


def _records(locator: Locator, path: str, content: Content) -> Iterator[Record]:
    try:
        rows = locator.rows(File("", "", path), content)
    except FileError:  # The attempts have noted it.
        return
    yield from rows.values if rows else ()


def _one_or_many(texts: list[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else texts
