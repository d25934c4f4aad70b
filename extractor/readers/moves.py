"""Files that have moved out of a mapping's sight, which must not be taken for deleted."""

from collections.abc import Mapping
from itertools import chain
from pathlib import PurePosixPath

from ...shared.format.model import Place
from ..globs import Globs
from ..mapping.parsed import Parsed
from ..problems import problem
from ..state.claims import Claims, FilesWithSay
from ..trees import Commit
from .walk import Walker


class Moves:
    """A glob that has lost all its files to a near miss stands in for them, as one unreadable file."""

    def __init__(self, globs: Globs, source: str, claims: Claims, walker: Walker) -> None:
        self._globs = globs
        self._source = source
        self._claims = claims
        self._walker = walker

    def still_open(
        self, tag: str, files: Mapping[str, Parsed | None], *, full: bool
    ) -> dict[str, Parsed | None]:
        """What to add to a revision's files, for the globs that had lost theirs before."""
        added: dict[str, Parsed | None] = {}
        for glob, alone in self._globs.alternatives.items():
            for old in self._claims.problems.at(Place(self._source, tag, glob)):
                if old.code != "moved":
                    continue
                if any(parsed and alone.matches(path) for path, parsed in files.items()):
                    added[glob] = files.get(glob)
                elif full and self._is_unseen(old.field):
                    added[glob] = _moved(old.field)
        return added

    def new(
        self,
        had: FilesWithSay,
        files: Mapping[str, Parsed | None],
        commit: Commit,
        before: Commit | None,
        *,
        full: bool,
    ) -> dict[str, Parsed | None]:
        """The same for those that lose them now. `had` are the files that had claims at `before`."""
        gone = [path for path in (had if full else files) if files.get(path) is None and path in had]
        added: dict[str, Parsed | None] = {}
        for glob, alone in self._globs.alternatives.items() if gone else ():
            lost = [path for path in gone if alone.matches(path)]
            stays = (path for path in (() if full else had) if path not in files)
            arrives = (path for path, parsed in files.items() if parsed)
            if lost and not any(map(alone.matches, chain(arrives, stays))):
                near = self._near_miss(alone, lost, commit, before)
                added |= {glob: _moved(near)} if near else {}
        return added

    def mistyped(self, had: FilesWithSay, files: Mapping[str, Parsed | None]) -> dict[str, Parsed | None]:
        """The same after an edit, for a glob that matches nothing while files of its kind are dropped."""
        dropped = sorted(path for path in had if path not in files and self._is_unseen(path))
        added: dict[str, Parsed | None] = {}
        for glob in self._globs.each if dropped else ():
            name = Globs([glob.rpartition("/")[2]], paths=True)
            near = [path for path in dropped if name.matches(path.rpartition("/")[2])]
            if near and not any(map(self._globs.each[glob].matches, files)):
                added[next(iter(self._globs.each[glob].alternatives))] = _moved(near[0])
        return added

    def _is_unseen(self, path: str) -> bool:
        return not self._globs.matches(path) and not self._globs.excludes(path)

    def _near_miss(self, glob: Globs, lost: list[str], commit: Commit, before: Commit | None) -> str | None:
        """A file with the name of a lost one, else a new one with its stem or its extension."""
        paths = self._walker.all_paths(commit)
        if any(glob.matches(path) and self._globs.matches(path) for path in paths):
            return None
        old = set(self._walker.all_paths(before) if before else ())
        unseen = [PurePosixPath(path) for path in paths if self._is_unseen(path)]
        arrived = [path for path in unseen if str(path) not in old]
        for part in ("name", "stem", "suffix") if before else ("name",):
            wanted = {getattr(PurePosixPath(path), part).lower() for path in lost}
            if found := [
                str(path)
                for path in (arrived + unseen if part == "name" else arrived)
                if getattr(path, part).lower() in wanted
            ]:
                return found[0]
        return None


def _moved(near: str) -> Parsed:
    cause = (
        f"matches no file, and `{near}` looks like its data. If it is, mend `files`; if not, "
        "exclude that file with a `!` glob"
    )
    return Parsed(problems=[problem("moved", cause, field=near)])
