"""A collection that a pinned source shares with another: each source's records as of its own point."""

from collections.abc import Callable, Collection, Iterable, Iterator

from ...shared.errors import UsageError
from ...shared.format.claims import ClaimBook, place_of
from ...shared.format.model import Change, Point, RevisionHead
from ...shared.log.chain import Log
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.versions import Key

# Whether a file has the record now, which beats one that is only held or kept; and the record.
Candidate = tuple[bool, Change]


def candidates(
    log: Log, point: Point, collections: Collection[str], counts: Callable[[str], bool]
) -> Iterator[Candidate]:
    """For each id, the best record at the point of the sources that count, even if it lost to another's."""
    fold, book = Fold(Spool()), ClaimBook()
    noted_at: dict[Key, RevisionHead] = {}
    for section in log.sections(until=point):
        fold.read([section], collections)
        for note in (note for note in section.findings().claims if note.collection in collections):
            book.apply(note)
            noted_at[note.collection, note.id] = section.revision
    for entity in fold.changes():
        noted = book.of(entity.collection).get(entity.id)
        live = [claim for claim in (noted or {}).values() if claim.doc]
        own = [claim for claim in live if counts(claim.source)]
        if 0 < len(own) < len(live) and own[0].layer:
            raise UsageError(
                f"`{entity.id}` in `{entity.collection}` is merged from a pinned source and another, and "
                "only the extractor can merge. Use --unpin, and hold the whole database back with --until."
            )
        if counts(entity.owner):
            yield noted is None or bool(own), entity
        elif own:
            best, revision = max(own, key=place_of), noted_at[entity.collection, entity.id]
            yield (
                True,
                Change(
                    "insert", entity.collection, entity.id, place_of(best), bytes(best.doc), "", revision, 0
                ),
            )


def winners(found: Iterable[Candidate]) -> list[Change]:
    """As in the extractor, the last place wins."""
    best: dict[Key, Candidate] = {}
    for is_live, change in found:
        rival = best.get(key := (change.collection, change.id))
        if rival is None or (is_live, change.place) > (rival[0], rival[1].place):
            best[key] = is_live, change
    return [change for _, change in best.values()]
