"""Whether a mapping has found records in a source since it last changed, and why not.

A mistyped mapping must not empty a collection, so nothing is replaced until it has found some.
"""

from ...shared.text import a_few, did_you_mean
from ..formats import format_of
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed


class Search:
    def __init__(self, mapper: Mapper, *, found: bool, only_source: bool) -> None:
        self._only_source = only_source
        self._mapper = mapper
        self.found = found
        # The revisions that were read before the first find.
        self.passed_over: set[str] = set()
        self._reason: str | None = None

    def see(self, revision: str, files: dict[str, Parsed | None]) -> None:
        for path, parsed in files.items():
            if self.found:
                break
            # One of several sources may well have no record that `where` or a `transform` wants.
            if parsed and (reason := parsed.absence or (self._only_source and parsed.sifted)):
                self._reason = self._reason or f"{path} {reason}"
            elif parsed:
                self.found = True
        if not self.found:
            self.passed_over.add(revision)

    @property
    def needs_paths(self) -> bool:
        return not self.found and self._reason is None

    def failure(self, paths: list[str]) -> Parsed:
        """`paths` are the newest revision's, for naming near misses."""
        name, globs = self._mapper.name, self._mapper.files.included
        if self._reason:
            return Parsed.unreadable("nothing-found", f"`{name}` has found no records: {self._reason}")
        namesakes = [
            path for path in paths if path.lower().endswith("/" + globs[0].lower().rpartition("/")[2])
        ]
        data_files = [path for path in paths if format_of(path)] or paths
        hint = (
            did_you_mean(globs[0], namesakes or paths)
            or f" There is: {a_few(namesakes or data_files) or 'no file'}"
        )
        return Parsed.unreadable(
            "nothing-found", f"`{name}` has found no file that matches `{'`, `'.join(globs)}`.{hint}"
        )
