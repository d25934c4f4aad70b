"""One revision of a changelog. Its parts are decoded when asked for, and its changes streamed."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from ..format import codec
from ..format.model import Change, Findings, Point, RevisionHead

if TYPE_CHECKING:
    from .changelog import Changelog

_FINDINGS = re.compile(rb"\n(?:problems|resolved|claims):")
_CHANGES = b"\n" + codec.CHANGES
# Searching for more ids than this takes longer than decoding every line.
_MOST_SEARCHED = 8


class Section:
    def __init__(self, changelog: "Changelog", number: int, blocks: Iterable[bytes]) -> None:
        """`blocks` end where a line does, and can be read again and again."""
        self.changelog = changelog
        self.point = Point(changelog.run, number)
        self._blocks = blocks
        fields: list[bytes] = []
        for block in blocks:
            before, found, _ = (b"\n" + block).partition(_CHANGES)
            fields.append(before[1:] + found[:1])
            if found:
                break
        else:
            raise changelog.invalid("a revision has no `changes`")
        self._fields = b"".join(fields)
        self.revision = changelog.decoded(self._fields, RevisionHead)

    def _lines(self) -> Iterator[bytes]:
        skipped = len(self._fields)
        for block in self._blocks:
            if skipped < 0:
                yield block
            elif (skipped := skipped - len(block)) < 0:
                yield block[block.index(b"\n", skipped) + 1 :]

    def batches(self, ids: Collection[str] | None = None) -> Iterator[list[Change]]:
        """The changes in recorded order: all of them, or those to these ids."""
        for lines in self._lines():
            if ids is not None and len(ids) <= _MOST_SEARCHED:
                likely = [found for name in ids if (found := codec.lines_with(lines, name))]
                lines = lines if likely[1:] else b"".join(likely)
            try:
                changes = codec.decode_changes(lines, self.revision, self.point.run) if lines else []
            except (ValueError, RecursionError) as error:
                raise self.changelog.invalid(error) from None
            yield changes if ids is None else [change for change in changes if change.id in ids]

    def changes(self, ids: Collection[str] | None = None) -> Iterator[Change]:
        for batch in self.batches(ids):
            yield from batch

    def findings(self) -> Findings:
        return (
            self.changelog.decoded(self._fields, Findings) if _FINDINGS.search(self._fields) else Findings()
        )

    def collections(self) -> set[str]:
        """Those whose entities or claims it changes."""
        return {*self.revision.counts, *(note.collection for note in self.findings().claims)}
