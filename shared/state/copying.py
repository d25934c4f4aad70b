"""Copying a log to another storage, such that the copy is a valid log at every moment."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct, structs

from ..errors import LogError, TagledgerError, UsageError
from ..log.address import Address, open_storage
from ..log.chain import FILE_NAME, Log, checkpoint_run
from ..log.changelog import Changelog, file_name
from ..log.pages import Page, PageError, PageFile
from ..log.signing import Trust
from ..log.storage import Storage, StrPath
from ..log.trusting import require_trusted
from ..progress import Progress, no_progress
from ..text import counted, short_digest
from .restore import decode_contents


@dataclass
class CopyResult:
    # The source's head.
    run: int
    digest: str
    dry_run: bool
    copied: list[str] = field(default_factory=list[str])
    bytes: int = 0
    notes: list[str] = field(default_factory=list[str])


def copy_log(
    source: Address,
    target: Address,
    *,
    trust: StrPath | None = None,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> CopyResult:
    """Verify the changelogs that the target lacks, and copy them in order."""
    log, storage = Log(source), open_storage(target)
    if log.head is None:
        raise UsageError(f"{log} has no changelog, so there is nothing to copy. Check the address.")
    if storage.identity() == log.storage.identity():
        raise UsageError(f"{log} is both FROM and TO. Name another folder or bucket to copy to.")
    require_trusted(log, Trust.of(trust))
    result = CopyResult(log.runs, log.head.digest, dry_run)
    with nullcontext() if dry_run else storage.lock():
        _Copy(log, storage, result).run(progress)
    return result


class _Copy:
    def __init__(self, log: Log, target: Storage, result: CopyResult) -> None:
        self._log = log
        self._target = target
        self._result = result
        self._there = set(target.names() or ())

    def run(self, progress: Progress) -> None:
        log = self._log
        missing = [run for run in range(log.first, log.runs + 1) if file_name(run) not in self._there]
        self._require_same_past()
        self._require_same_log(set(missing))
        log.verify_runs(missing)
        # It comes before the changelog that names it, as when it was written.
        self._copy_checkpoint()
        for done, run in enumerate(missing):
            progress("copying", done, len(missing))
            changelog = log.changelog(run)
            self._publish(changelog.name, changelog.blocks())
        if file_name(log.runs + 1) in self._there:
            self._result.notes.append(
                f"{self._target.locate()} goes on past run {log.runs}, where {log} ends."
            )
        elif missing and not self._result.dry_run:
            self._clear_checkpoints()
        if log.first > 1 and not self._result.dry_run and (deleted := Log(self._target).clear_superseded()):
            self._result.notes.append(f"Deleted {counted(len(deleted), 'superseded file')} there.")

    def _require_same_past(self) -> None:
        """The target's files from before the base are deleted, so they must be those that it supersedes."""
        log, there = self._log, sorted(filter(FILE_NAME.fullmatch, self._there))
        if (
            there
            and (last := int(there[-1][:8])) > log.runs
            and Changelog(self._target, last).trailer.first > log.runs
        ):
            raise LogError(
                f"{self._target.locate()} has replaced the past that {log} still holds. Nothing was copied. "
                "Copy the other way."
            )
        for name in [name for name in there if name < file_name(log.first)][-1:]:
            if not log.has_superseded(run := int(name[:8]), Changelog(self._target, run).digest):
                raise LogError(
                    f"{self._target.locate(name)} is of another log than {log}. Nothing was copied. "
                    "Copy to an empty folder or prefix."
                )

    def _require_same_log(self, missing: set[int]) -> None:
        """The last file of each stretch that the target has stands for those before it."""
        log = self._log
        lasts = {run - 1 for run in missing} | {log.runs}
        for run in sorted(lasts - missing - {log.first - 1}):
            self._require_same(Changelog(self._target, run).digest, run, file_name(run))
        if log.runs in missing and (after := file_name(log.runs + 1)) in self._there:
            self._require_same(Changelog(self._target, log.runs + 1).header.parent, log.runs, after)

    def _require_same(self, found: str | None, run: int, witness: str) -> None:
        if found != (expected := self._log.changelog(run).digest):
            raise LogError(
                f"{self._target.locate(witness)} is of another log than {self._log} (run {run} has the "
                f"digest {short_digest(found)}, expected {short_digest(expected)}). Nothing was copied. "
                "Copy to an empty folder or prefix."
            )

    def _copy_checkpoint(self) -> None:
        if (file := self._log.checkpoint) and file.note.file not in self._there:
            try:
                self._publish(file.note.file, _verified(file))
            except PageError:
                self._result.notes.append(
                    f"{file.note.file} is of no use, and was left out. That costs time."
                )

    def _publish(self, name: str, blocks: Iterable[bytes]) -> None:
        if self._result.dry_run:
            size = sum(map(len, blocks))
        else:
            file, size = self._target.create(name), 0
            try:
                for block in blocks:
                    file.write(block)
                    size += len(block)
                file.commit()
            finally:
                file.discard()
        self._result.copied.append(name)
        self._result.bytes += size

    def _clear_checkpoints(self) -> None:
        """Those that the source no longer keeps either."""
        for name in self._there.difference(self._log.checkpoint_files):
            if 0 < checkpoint_run(name) <= self._log.runs:
                with suppress(OSError, TagledgerError):
                    self._target.delete(name)


def _verified(file: PageFile) -> Iterator[bytes]:
    """A checkpoint is its pages, one after another, and then the table that names them all."""
    if file.contents is None or (contents := decode_contents(file.contents)) is None:
        raise PageError
    yield from file.read(sorted(set(_pages_in(contents))))
    yield file.contents


def _pages_in(part: Any) -> Iterator[Page]:
    inner: Any = part
    if isinstance(part, Page):
        yield part
    elif isinstance(part, Struct):
        yield from _pages_in(list(structs.astuple(part)))
    elif isinstance(part, dict | list):
        for each in inner.values() if isinstance(part, dict) else inner:
            yield from _pages_in(each)
