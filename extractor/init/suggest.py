"""`init`, step by step: a revision, its groups of files, their candidates, a ranking, and a trial."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ...shared.errors import UsageError
from ...shared.format.model import short_revision
from ...shared.log.storage import StrPath
from ...shared.memory import relaxed_collector
from ...shared.records.fields import Record
from ...shared.records.settings import check_collection_name
from .. import formats
from ..run.extract import default_cache
from .candidates import candidates
from .groups import groups
from .ids import is_makeshift
from .library import MAX_FILE_BYTES, Library
from .ranking import Ranked, ranked
from .roles import is_aside
from .snapshot import Snapshot, snapshots
from .trial import tried

MOST_NOTED_FILES = 5
FIELDS_FROM_RECORDS = 100


@dataclass
class Suggested:
    name: str
    keys: Record
    entities: int
    # The files that `files` leaves out, since they can't be mapped.
    problems: int
    fields: list[str]
    # An entity's id -> its record.
    sample: Record
    # Why it is only a comment in the config.
    reason: str


@dataclass
class Suggestion:
    source: str
    url: str
    follow: str
    revision: str
    collections: list[Suggested]
    lesser: list[Suggested]
    notes: list[str]


def suggest(repository: str, cache: StrPath | None = None) -> Suggestion:
    notes: list[str] = []
    *preferred, last = snapshots(repository, Path(cache or default_cache()).absolute(), notes)
    with relaxed_collector():
        for snapshot in preferred:
            try:
                return _suggestion(snapshot, [*notes])
            except UsageError as error:
                notes.append(f"The config follows commits. {error}")
        return _suggestion(last, notes)


def _suggestion(snapshot: Snapshot, notes: list[str]) -> Suggestion:
    library = Library(snapshot)
    found = [candidate for group in groups(library) for candidate in candidates(group)]
    ranking = ranked(found, snapshot.source, _readme(snapshot))
    suggested: list[Suggested] = []
    failures: list[str] = []
    for (candidate, lesser), name in zip(ranking, _names(ranking, snapshot.source), strict=True):
        outcome = tried(candidate, library, in_full=not lesser)
        if outcome.failure and not lesser:
            failures.append(outcome.failure.rstrip("."))
            notes.append(f"`{name}` is only a comment, since it can't sync: {failures[-1]}.")
        elif not lesser:
            causes = [f"{path} {cause.rstrip('.')}" for path, cause in outcome.left_out.items()]
            notes += [f"Left out of `{name}`: {cause}." for cause in causes[:MOST_NOTED_FILES]]
        if not lesser and candidate.group.reading.columns[:1] == ("column_1",):
            notes.append(
                f"`{name}` seems to have no header row. Name its `columns`, or drop them if it has one."
            )
        if not lesser and not outcome.failure and is_makeshift(outcome.keys["id"]):
            notes.append(f"`{name}` has no unique field, so an edit can change a record's id. Check `id`.")
        fields = [*{field: None for record in candidate.records[:FIELDS_FROM_RECORDS] for field in record}]
        reason = lesser or outcome.failure
        suggested.append(
            Suggested(
                name, outcome.keys, outcome.entities, len(outcome.left_out), fields, outcome.sample, reason
            )
        )
    unreadable = [
        f"{path} {error}"
        for path, error in library.unreadable.items()
        if not is_aside(path) and not any(path in note for note in notes)
    ]
    main = [item for item in suggested if not item.reason]
    if not main:
        raise _nothing_syncs(snapshot, failures + unreadable)
    notes += [f"Passed over: {cause}." for cause in unreadable[:MOST_NOTED_FILES]]
    lesser_ones = [item for item in suggested if item.reason]
    return Suggestion(
        snapshot.source, snapshot.url, snapshot.follow, snapshot.commit.name, main, lesser_ones, notes
    )


def _nothing_syncs(snapshot: Snapshot, causes: list[str]) -> UsageError:
    advice = (
        f"{causes[0]}. Mend that, or write a config by hand to record the rest."
        if causes
        else f"The formats are {', '.join(formats.FORMATS)}; for others, write a `parse` hook."
    )
    revision = short_revision(snapshot.commit.name)
    return UsageError(f"{snapshot.url} has no data file that can be read at {revision}. {advice}")


def _readme(snapshot: Snapshot) -> str:
    sizes = snapshot.sizes([path for path in snapshot.blobs if path.lower().partition(".")[0] == "readme"])
    paths = [path for path, size in sizes.items() if size <= MAX_FILE_BYTES]
    return "".join(data.decode(errors="replace") for _, data in snapshot.read(paths))


def _names(ranking: list[Ranked], source: str) -> list[str]:
    """Valid, and distinct whatever their letter case."""
    lists = Counter(id(candidate.group) for candidate, lesser in ranking if not lesser)
    all_lists = Counter(id(candidate.group) for candidate, _ in ranking)
    names: dict[str, str] = {}
    for candidate, lesser in ranking:
        among_others = (all_lists if lesser else lists)[id(candidate.group)] > 1
        wanted = candidate.name(source, among_others=among_others)
        try:
            check_collection_name(wanted)
        except UsageError:
            wanted = "records"
        numbered = (f"{wanted}_{number}" for number in range(2, len(ranking) + 2))
        name = next(name for name in (wanted, *numbered) if name.lower() not in names)
        names[name.lower()] = name
    return [*names.values()]
