"""Running a candidate's mappings over all its files, so that what is written is known to work.

Only errors that stay open fail a run, and those are the newest revision's, so it stands for the history.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...shared.errors import UnstorableError
from ...shared.records.fields import Record
from ...shared.records.storable import storable
from ...shared.text import a_few
from ..config.expressions import File
from ..config.schema import Collection
from ..formats.base import Content
from ..mapping.locate import Locator
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed
from ..problems import FileError
from .candidates import Candidate
from .fidelity import Spellings, with_xml_keys
from .groups import escaped
from .library import Library, Sampled
from .selection import selected_files
from .sniffing import Reading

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
        self.config = Collection.model_validate(keys)
        self._mapper = Mapper("trial", self.config, Path())

    def see(self, path: str, content: Content | bytes) -> None:
        if len(self.bad_files) > MOST_BAD_FILES:
            return
        file = File("", "", path)
        parsed = (
            self._mapper(file, content)
            if isinstance(content, bytes)
            else self._mapper.from_content(file, content)
        )
        digests = {entity_id: hash(doc) for entity_id, doc in parsed.records.items()}
        if error := _first_error(parsed):
            self.bad_files[path] = error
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
    sampled = group.globs, [file.path for file in group.sample]
    globs, paths = selected_files(group, library) if in_full else sampled
    spellings = Spellings(bare_text=reading.format in ("yaml", "markdown"))
    spellings.see(candidate.records)
    common = {"files": _one_or_many(globs), **reading.keys(paths)}
    attempts = [_Attempt(common | keys | _typed(spellings)) for keys in candidate.mappings()]
    left_out = _run(attempts, library, paths, reading, spellings)
    best = min(attempts, key=lambda attempt: len(attempt.bad_files))
    left_out |= best.bad_files
    keys = best.keys | _typed(spellings)
    if len(best.bad_files) > MOST_BAD_FILES or len(left_out) > MOST_EXCLUSIONS or not best.digests:
        causes = [f"{path} {cause}" for path, cause in left_out.items()] or ["it has no records"]
        return Outcome(keys, candidate.entities, failure=a_few(causes, 1))
    keys["files"] = _one_or_many([*globs, *(f"!{escaped(path)}" for path in left_out)])
    return Outcome(keys, len(best.digests) if in_full else candidate.entities, best.sample, left_out)


def _run(
    attempts: list[_Attempt],
    library: Library,
    paths: list[str],
    reading: Reading,
    spellings: Spellings,
) -> dict[str, str]:
    """Show each file to every attempt. Returns the files that are of no use to any, with the cause."""
    first = attempts[0].config
    locator = Locator(first.records, first.id)
    useless: dict[str, str] = {}
    for path, content in library.contents(paths, reading):
        if isinstance(content, FileError):
            useless[path] = str(content)
        elif Sampled(path, reading, content).is_foreign:
            useless[path] = "is prose, a schema or a deployment"
        else:
            # A table without rows doesn't show whether its header has the id column.
            is_bare_header = content.delimiter and content.documents == [[]]
            shown = dict(library.snapshot.read([path]))[path] if is_bare_header else content
            for attempt in attempts:
                attempt.see(path, shown)
            with suppress(FileError):  # The attempts have noted it.
                rows = locator.rows(File("", "", path), content)
                spellings.see(rows and rows.values)
    return useless


def _typed(spellings: Spellings) -> Record:
    return {"types": types} if (types := spellings.types) else {}


def _one_or_many(texts: list[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else texts


def _first_error(parsed: Parsed) -> str:
    for found in parsed.problems:
        if found.severity == "error":
            return f"line {found.line}: {found.cause}" if found.line else found.cause
    try:
        for doc in parsed.records.values():
            storable(doc)
    except UnstorableError as error:
        return f"has a record that can't be stored: {error}"
    return ""
