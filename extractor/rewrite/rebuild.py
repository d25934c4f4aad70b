"""`rebuild`: reading all history again under today's config."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

from msgspec import structs

from ...shared.errors import OperationError
from ...shared.format.model import HANDLER_READING
from ...shared.log.address import Address
from ...shared.log.storage import StrPath
from ...shared.progress import Progress, no_progress
from ...shared.state.restore import head_ledger
from ...shared.text import a_few, counted
from ..config.load import as_config
from ..config.schema import DEFAULT_CONFIG, Config
from ..hooks.failures import exits_as_errors
from ..readers.collection import Collections
from ..run.recording import Recording
from ..run.source import SourceJob
from ..run.sources import Options, Sources
from .carry import Carrying
from .lasting import restore_lasting
from .result import Confirm, RewriteResult
from .rewriting import Rewriting, Terms, opened_past


def rebuild(
    config: Config | StrPath = DEFAULT_CONFIG,
    *,
    changelogs: Address | None = None,
    prune: bool = False,
    workers: int | None = None,
    dry_run: bool = False,
    cache: StrPath | None = None,
    signing_key: StrPath | None = None,
    trust: StrPath | None = None,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> RewriteResult:
    """Read every source from its start, and carry over what git can't give again.

    With `prune`, what has left the config goes, and its past with it.
    """
    config = as_config(config)
    terms = Terms.of(cache, dry_run, signing_key, trust, confirm, progress)
    with (
        exits_as_errors(),
        opened_past(config.log_address if changelogs is None else changelogs, terms) as past,
    ):
        past.log.name(config.name)
        sources = Sources(config, Options(terms.cache, [], dry_run, False, prune, workers, progress))
        with past.rewriting("rebuild") as rewriting:
            _Rebuild(rewriting, sources).run()
            return rewriting.publish()


class _Rebuild:
    def __init__(self, rewriting: Rewriting, sources: Sources) -> None:
        self._rewriting = rewriting
        self._sources = sources
        self._past = rewriting.past
        self._cursors = self._past.head.trailer.sources
        self._leftovers = sources.leftovers(self._cursors)
        self._prunes = sources.options.prune
        self._read_again: set[str] = set()
        self._is_carried = cache(self._judge)

    def run(self) -> None:
        rewriting, sources = self._rewriting, self._sources
        jobs = list(sources.for_each(sources.chosen, SourceJob.look, "checking"))
        # Only the log knows which commits were once the head.
        going_on = [job for job in jobs if job.config.follow == "head" and job.name in self._cursors]
        recording = Recording(sources, rewriting.state, rewriting.writer)
        replays = recording.plan([job for job in jobs if job not in going_on])
        self._read_again = {job.name for job in replays}
        self._carry()
        replays |= recording.plan([job for job in going_on if not job.is_current(self._past.log)])
        unreadable = dict(sources.failures)
        recording.replay({job: replays[job] for job in jobs if job in replays})
        for name in sources.failures.keys() - unreadable.keys():
            raise OperationError(
                f"Source {name} failed half-way, so nothing was changed. {sources.failures[name]}"
            )
        restore_lasting(rewriting, {mapper.name: mapper for mapper in sources.mappers})
        self._note_leftovers()
        self._describe([job.name for job in going_on])

    def _judge(self, source: str, collection: str) -> bool:
        """Whether what the source gave the collection is carried over."""
        settings = self._past.log.last_settings(collection) if collection else None
        if settings and settings.writer == "program":
            return True
        cursor, left = self._cursors.get(source), self._leftovers.get(source, [])
        if source not in self._sources.config.sources:
            return not self._prunes
        by_handler = (
            cursor is not None
            and collection not in cursor.readings
            and collection in (*self._past.head.collections, "")
        )
        if collection in left or (
            by_handler and HANDLER_READING in left and not self._is_mapped(source, collection)
        ):
            return not self._prunes
        return source not in self._read_again

    def _is_mapped(self, source: str, collection: str) -> bool:
        return any(mapper.name == collection and source in mapper.sources for mapper in self._sources.mappers)

    def _carry(self) -> None:
        rewriting, sources, past = self._rewriting, self._sources, self._past
        # Collection -> for each source that had a hand in it, whether that is carried over.
        verdicts: defaultdict[str, set[bool]] = defaultdict(set)
        for section in past.sections("sorting"):
            for name in section.collections():
                verdicts[name].add(self._is_carried(section.revision.source, name))
        carried = [name for name, found in verdicts.items() if True in found]
        carried += [name for name, settings in past.head.collections.items() if settings.writer == "program"]
        rewriting.begin(carried)
        recorded = past.head.collections
        rewriting.state.declare(
            {each.name: each.settings_after(recorded.get(each.name)) for each in sources.mappers}
        )
        rewriting.state.sizes_before_rebuild = past.head.trailer.entities
        mixed = {name for name, found in verdicts.items() if len(found) > 1}
        carrying = Carrying(
            rewriting,
            self._is_carried,
            mixed,
            Collections(sources.config, sources.mappers, rewriting.state).claims,
        )
        for section in (
            past.sections("carrying over") if carried or not self._cursors.keys() <= self._read_again else ()
        ):
            carrying.carry(
                section, whole_source=self._stays_whole(section.revision.source, section.revision.commit)
            )
        for source, cursor in self._cursors.items():
            if self._stays_whole(source, cursor.commit):
                dropped = self._leftovers.get(source, ()) if self._prunes else ()
                readings = {name: reading for name, reading in cursor.readings.items() if name not in dropped}
                rewriting.state.move_cursor(source, structs.replace(cursor, readings=readings))

    def _stays_whole(self, source: str, commit: str | None) -> bool:
        """A `record()` program has no commits."""
        is_pruned = self._prunes and source not in self._sources.config.sources
        return commit is None or not (source in self._read_again or is_pruned)

    def _note_leftovers(self) -> None:
        """So that a later `--prune` finds them."""
        state = self._rewriting.state
        for source in () if self._prunes else self._leftovers.keys() & self._read_again:
            left = {name: self._cursors[source].readings[name].lapsed() for name in self._leftovers[source]}
            cursor = state.cursors[source]
            state.move_cursor(source, structs.replace(cursor, readings=left | cursor.readings))

    def _describe(self, going_on: Collection[str]) -> None:
        result, state = self._rewriting.result, self._rewriting.state
        result.notes += self._rewriting.writer.result.notes
        programs = [name for name, settings in state.settings.items() if settings.writer == "program"]
        left = (
            []
            if self._prunes
            else [f"{name} of {source}" for source, names in self._leftovers.items() for name in names]
        )
        for names, why in (
            (programs, "`record()` wrote it"),
            (going_on, "it follows the head"),
            (left, "it has left the config; --prune drops it"),
        ):
            result.notes += [f"Carried over as it was, since {why}: {a_few(names)}."] if names else []
        for name, failure in self._sources.failures.items():
            result.findings.append(
                f"Source {name} was not read again, and keeps its past as it was. {failure}"
            )
        were_open = head_ledger(self._past.log).findings()[0]
        if errors := [p for p in state.problems.values() if p.severity == "error" and p.key not in were_open]:
            result.findings.append(
                f"{errors[0]} ({counted(len(errors), 'new error')}). See `tagledger problems`."
            )
