"""Resolves a POINT, the name that a user gives to a point of the log: a run, a tag, a commit or a date."""

import re
from collections.abc import Callable, Collection
from functools import cached_property

from ..errors import UsageError
from ..format.model import START, Point, RevisionHeader
from ..log.chain import Log
from ..records.spool import Spool
from ..text import did_you_mean, format_list, parse_timestamp
from .fold import Fold
from .restore import fold_at, read_revisions

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def _parse_date_limit(text: str) -> str | None:
    """Return the latest timestamp that a date includes, or None if the text is no date.

    A day without a time counts to its end.
    """
    if not _DAY.match(text):
        return None
    return parse_timestamp(f"{text}T23:59:59" if _DAY.fullmatch(text) else text)


class PointResolver:
    """Resolves any number of POINTs in one log, with at most one pass over its revisions.

    A POINT of None stands for the head, and an int for a run. One that is unknown or ambiguous raises
    UsageError.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._finders: dict[str, Callable[[str], Point | None]] = {
            "run": self._find_run,
            "tag": self._find_tag,
            "commit": self._find_commit,
            "date": self._find_date,
        }

    @cached_property
    def revisions(self) -> dict[Point, RevisionHeader]:
        """The header of every revision, by the point just after it, oldest first."""
        return dict(read_revisions(self._log))

    def resolve(self, text: str | int | None) -> Point:
        """Return the point that the POINT names. A date that excludes revisions raises UsageError."""
        point, excluded = self.resolve_cut(text)
        if excluded:
            first = self.revisions[min(excluded)]
            raise UsageError(
                f"No one point of the log is `{text}`: {first.label} is newer, yet was recorded before "
                f"{self.revisions[point].label}. Name a tag or a run instead."
            )
        return point

    def resolve_cut(self, text: str | int | None) -> tuple[Point, set[Point]]:
        """Return the point at which the POINT ends, and the revisions before that point which it excludes.

        Only a date excludes any. A run records one source after another, so a revision that is newer than the
        date can come before an older one of another source.
        """
        if text is None:
            return self._log.end, set()
        kind, end = self._match(text)
        limit = _parse_date_limit(str(text).removeprefix("date:")) if kind == "date" else None
        if limit is None:
            if kind != "run":
                self._require_own_content(end)
            return end, set()
        before = {point: head for point, head in self.revisions.items() if point <= end}
        # At the date, each source stands at its last revision that is old enough.
        stands_at = {head.source: at for at, head in before.items() if head.date <= limit and not head.kind}
        too_new = (point for point, head in before.items() if head.date > limit)
        excluded = {point for point in too_new if point > stands_at.get(before[point].source, START)}
        for point in (end, *excluded):
            self._require_unfolded(point, f"`{text}`")
        return end, excluded

    def _require_own_content(self, point: Point) -> None:
        """Raise UsageError unless the state at the point has the content of the revision that ends there.

        It doesn't if that revision was folded, or was recorded without moving its source, as a late tag is.
        """
        revision = self.revisions[point]
        self._require_unfolded(point, revision.label)
        if revision.kind:
            raise UsageError(
                f"{revision.label} arrived or moved after a newer tag, so no point has its content. "
                "Run `tagledger rebuild`, which puts it in its place."
            )

    def _require_unfolded(self, point: Point, name: str) -> None:
        """Raise UsageError if `compact` has folded the point's revision into the log's starting state."""
        if self.revisions[point].folded:
            raise UsageError(
                f"{name} lies before the starting state that `tagledger compact` left. Name a later point, "
                "or run `tagledger rebuild`, which reads git's history again."
            )

    def fold(self, text: str | int | None, collections: Collection[str] | None = None) -> Fold:
        """Return the log's state at the POINT or, with `collections`, only their entities."""
        end, excluded = self.resolve_cut(text)
        if not excluded:
            return fold_at(self._log, end, collections)
        sections = (section for section in self._log.sections(until=end) if section.point not in excluded)
        return Fold(Spool()).read(sections, collections)

    def revision_named(self, text: str | int | None) -> RevisionHeader | None:
        """Return the revision that the POINT names if it is a tag or a commit, and otherwise None."""
        if not isinstance(text, str):
            return None
        kind, end = self._match(text)
        return self.revisions[end] if kind in ("tag", "commit") else None

    def start_of(self, text: str | int) -> Point:
        """Return the point just before the named run or revision.

        For a date, the point also lies before every revision that is newer than the date.
        """
        kind, end = self._match(text)
        if kind == "run":
            return Point(end.run, 0)
        limit = _parse_date_limit(str(text).removeprefix("date:")) if kind == "date" else None
        newer = (point for point, revision in self.revisions.items() if limit and revision.date > limit)
        first = min(end, next(newer, end))
        return Point(first.run, first.revisions - 1)

    def span(self, text: str) -> tuple[Point, Point]:
        """Return the point before the named run or revision, and the point after it."""
        kind, end = self._match(text)
        if kind != "run":
            self._require_unfolded(end, f"`{text}`")
        return Point(end.run, 0 if kind == "run" else end.revisions - 1), end

    def _match(self, text: str | int) -> tuple[str, Point]:
        """Return the kind of the POINT and the point at which it ends.

        Without a prefix such as `tag:`, every kind is tried, and those that match must agree.
        """
        if isinstance(text, int):
            text = f"run:{text}"
        kind, _, name = text.partition(":")
        if text.lower() == "head":
            return "run", self._log.end
        if kind in self._finders:
            candidates = {kind: self._finders[kind](name)}
        else:
            name = text
            candidates = {kind: find(text) for kind, find in self._finders.items()}
        matches = {kind: point for kind, point in candidates.items() if point is not None}
        if len(set(matches.values())) > 1:
            spellings = " or ".join(f"`{kind}:{text}`" for kind in matches)
            raise UsageError(f"`{text}` could be a {' or a '.join(matches)}. Write {spellings}.")
        if not matches:
            raise UsageError(f"`{text}` is no run, tag, commit or date in {self._log}.{self._suggest(name)}")
        return next(iter(matches.items()))

    def _find_run(self, text: str) -> Point | None:
        if not re.fullmatch("[0-9]{1,8}", text):
            return None
        run = int(text)
        if run == 0:
            return START
        return self._log.changelog(run).end if self._log.first <= run <= self._log.runs else None

    def _find_tag(self, text: str) -> Point | None:
        def matches(revision: RevisionHeader) -> bool:
            return revision.is_tag and text in (revision.revision, f"{revision.source}@{revision.revision}")

        # A tag that has moved stands for the commit that it points to now.
        tagged = [head for head in self.revisions.values() if matches(head) and head.kind in (None, "late")]
        commits = {revision.source: revision.commit for revision in tagged}
        return self._find_last(
            lambda head: matches(head) and head.commit == commits.get(head.source, head.commit)
        )

    def _find_commit(self, text: str) -> Point | None:
        source, _, prefix = text.rpartition("@")
        prefix = prefix.lower()
        if not re.fullmatch("[0-9a-f]{4,64}", prefix):
            return None

        def matches(revision: RevisionHeader) -> bool:
            # An edit has the commit of the revision that it read again, but that commit doesn't name it.
            commit = "" if revision.rereads else revision.commit or ""
            return source in ("", revision.source) and commit.startswith(prefix)

        commits = sorted({str(head.commit)[:16] for head in self.revisions.values() if matches(head)})
        if len(commits) > 1:
            raise UsageError(f"`{text}` starts several commits ({format_list(commits)}). Write more of it.")
        return self._find_last(matches)

    def _find_date(self, text: str) -> Point | None:
        limit = _parse_date_limit(text)
        return self._find_last(lambda revision: revision.date <= limit) if limit else None

    def _find_last(self, matches: Callable[[RevisionHeader], bool]) -> Point | None:
        """Return the point of the last revision that matches, or None.

        A revision that didn't move its source, such as a late tag, counts only if no other revision matches.
        """
        ranked = [(head.kind is None, point) for point, head in self.revisions.items() if matches(head)]
        return max(ranked)[1] if ranked else None

    def _suggest(self, name: str) -> str:
        """Return a sentence, with a leading space, that helps a user whose POINT matched nothing."""
        headers = self.revisions.values()
        if not headers:
            return " The log is empty."
        # The log's first run is above 1 after a rewrite, whose base replaces the earlier runs.
        if name.isdecimal() and int(name[:9]) < self._log.first:
            return f" The runs before {self._log.first} were packed into that one, so name a tag or a date."
        if _DAY.match(name):
            return f" Its first revision is dated {min(head.date for head in headers)}."
        tags = [head.label if "@" in name else head.revision for head in headers if head.is_tag]
        return did_you_mean(name, tags) or " `tagledger log` lists them."
