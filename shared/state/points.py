"""POINTs: the names that people give to a prefix of the log."""

import re
from collections.abc import Callable, Collection
from functools import cached_property

from ..errors import UsageError
from ..format.model import START, Point, RevisionHead
from ..log.chain import Log
from ..records.spool import Spool
from ..text import a_few, did_you_mean, parse_timestamp
from .fold import Fold
from .restore import fold_at, revisions

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def _date_limit(text: str) -> str | None:
    """A day counts to its end."""
    return parse_timestamp(f"{text}T23:59:59" if _DAY.fullmatch(text) else text) if _DAY.match(text) else None


class Points:
    """Resolves any number of POINTs with at most one pass over the log."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._kinds: dict[str, Callable[[str], Point | None]] = {
            "run": self._run,
            "tag": self._tag,
            "commit": self._commit,
            "date": self._date,
        }

    @cached_property
    def revisions(self) -> dict[Point, RevisionHead]:
        return dict(revisions(self._log))

    def resolve(self, text: str | int | None) -> Point:
        """None stands for the head, and an int for a run."""
        point, later = self.cut(text)
        if later:
            first = self.revisions[min(later)]
            raise UsageError(
                f"No one point of the log is `{text}`: {first.label} is newer, yet was recorded before "
                f"{self.revisions[point].label}. Name a tag or a run instead."
            )
        return point

    def cut(self, text: str | int | None) -> tuple[Point, set[Point]]:
        """The point, and the revisions before it that a date leaves out: a run goes source by source."""
        if text is None:
            return self._log.end, set()
        kind, end = self._match(f"run:{text}" if isinstance(text, int) else text)
        limit = _date_limit(str(text).removeprefix("date:")) if kind == "date" else None
        if limit is None:
            if kind != "run":
                self.require_own_content(end)
            return end, set()
        before = {point: revision for point, revision in self.revisions.items() if point <= end}
        last = {r.source: point for point, r in before.items() if r.date <= limit and not r.aside}
        later = {point for point, r in before.items() if r.date > limit and point > last.get(r.source, START)}
        for point in (end, *later):
            self._require_unfolded(point, f"`{text}`")
        return end, later

    def require_own_content(self, point: Point) -> None:
        """Raise UsageError unless the revision's source stands at that revision there."""
        revision = self.revisions[point]
        self._require_unfolded(point, revision.label)
        if revision.aside:
            raise UsageError(
                f"{revision.label} arrived or moved after a newer tag, so no point has its content. "
                "Run `tagledger rebuild`, which puts it in its place."
            )

    def _require_unfolded(self, point: Point, name: str) -> None:
        if self.revisions[point].folded:
            raise UsageError(
                f"{name} lies before the starting state that `tagledger compact` left. Name a later point, "
                "or run `tagledger rebuild`, which reads git's history again."
            )

    def fold(self, text: str | int | None, collections: Collection[str] | None = None) -> Fold:
        """The state there."""
        end, later = self.cut(text)
        if not later:
            return fold_at(self._log, end, collections)
        sections = (section for section in self._log.sections(until=end) if section.point not in later)
        return Fold(Spool()).read(sections, collections)

    def revision_named(self, text: str | int | None) -> RevisionHead | None:
        """None unless the POINT is a tag or a commit."""
        kind, end = self._match(text) if isinstance(text, str) else ("run", START)
        return self.revisions[end] if kind in ("tag", "commit") else None

    def start_of(self, text: str | int) -> Point:
        """The longest prefix without the named run or revision, and without any that is newer than a date."""
        kind, end = self._match(text := f"run:{text}" if isinstance(text, int) else text)
        if kind == "run":
            return Point(end.run, 0)
        limit = _date_limit(text.removeprefix("date:")) if kind == "date" else None
        newer = (point for point, revision in self.revisions.items() if limit and revision.date > limit)
        first = min(end, next(newer, end))
        return Point(first.run, first.revisions - 1)

    def span(self, text: str) -> tuple[Point, Point]:
        """The point before the named run or revision, and the point after it."""
        kind, end = self._match(text)
        if kind != "run":
            self._require_unfolded(end, f"`{text}`")
        return Point(end.run, 0 if kind == "run" else end.revisions - 1), end

    def _match(self, text: str) -> tuple[str, Point]:
        kind, _, name = text.partition(":")
        if text.lower() == "head":
            return "run", self._log.end
        if kind in self._kinds:
            found = {kind: self._kinds[kind](name)}
        else:
            name = text
            found = {kind: find(text) for kind, find in self._kinds.items()}
        matches = {kind: point for kind, point in found.items() if point is not None}
        if len(set(matches.values())) > 1:
            spellings = " or ".join(f"`{kind}:{text}`" for kind in matches)
            raise UsageError(f"`{text}` could be a {' or a '.join(matches)}. Write {spellings}.")
        if not matches:
            raise UsageError(f"`{text}` is no run, tag, commit or date in {self._log}.{self._hint(name)}")
        return next(iter(matches.items()))

    def _run(self, text: str) -> Point | None:
        if not re.fullmatch("[0-9]{1,8}", text) or int(text) > self._log.runs:
            return None
        if 0 < int(text) < self._log.first:
            return None
        return self._log.changelog(int(text)).end if int(text) else START

    def _tag(self, text: str) -> Point | None:
        def matches(revision: RevisionHead) -> bool:
            return revision.is_tag and text in (revision.revision, f"{revision.source}@{revision.revision}")

        # A tag that has moved is what it points to now.
        found = [r for r in self.revisions.values() if matches(r) and r.aside in (None, "late")]
        commits = {revision.source: revision.commit for revision in found}
        return self._last(lambda r: matches(r) and r.commit == commits.get(r.source, r.commit))

    def _commit(self, text: str) -> Point | None:
        source, _, prefix = text.rpartition("@")
        if not re.fullmatch("[0-9a-f]{4,64}", prefix := prefix.lower()):
            return None

        def matches(revision: RevisionHead) -> bool:
            commit = "" if revision.rereads else revision.commit or ""
            return source in ("", revision.source) and commit.startswith(prefix)

        commits = {str(revision.commit)[:16] for revision in self.revisions.values() if matches(revision)}
        if len(commits) > 1:
            raise UsageError(f"`{text}` starts several commits ({a_few(sorted(commits))}). Write more of it.")
        return self._last(matches)

    def _date(self, text: str) -> Point | None:
        limit = _date_limit(text)
        return self._last(lambda revision: revision.date <= limit) if limit else None

    def _last(self, matches: Callable[[RevisionHead], bool]) -> Point | None:
        """A revision recorded aside counts only without another match: the state never stood there."""
        found = [(r.aside is None, point) for point, r in self.revisions.items() if matches(r)]
        return max(found)[1] if found else None

    def _hint(self, name: str) -> str:
        if not self.revisions:
            return " The log is empty."
        if name.isdecimal() and int(name[:9]) < self._log.first:
            return f" The runs before {self._log.first} were packed into that one, so name a tag or a date."
        if _DAY.match(name):
            return f" Its first revision is dated {min(r.date for r in self.revisions.values())}."
        tags = [r.label if "@" in name else r.revision for r in self.revisions.values() if r.is_tag]
        return did_you_mean(name, tags) or " `tagledger log` lists them."
