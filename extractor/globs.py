"""Globs over paths and tag names."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

_MAGIC = re.compile(r"[*?\[{\\]")
_WILDCARD = re.compile(r"\[.*\]|\{.*\}|\\.|[*?]")
_WORD = re.compile(r"[A-Za-z0-9]+")
_SURE_WORD = re.compile(r"(?<![A-Za-z0-9\0])[A-Za-z0-9]+(?![A-Za-z0-9\0])")


def words_of(path: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(path)}


@cache
def _regex(globs: tuple[str, ...], paths: bool) -> re.Pattern[str]:
    if not any(map(_MAGIC.search, globs)):
        return re.compile("|".join(rf"{re.escape(glob)}\Z" for glob in globs) or "(?!)")
    from wcmatch import fnmatch, glob

    if paths:
        patterns, _ = glob.translate(globs, flags=glob.GLOBSTAR | glob.BRACE | glob.FORCEUNIX, limit=0)
    else:
        patterns, _ = fnmatch.translate(globs, flags=fnmatch.BRACE | fnmatch.FORCEUNIX, limit=0)
    return re.compile("|".join(patterns))


class Globs:
    """A list of globs in which a leading `!` excludes."""

    def __init__(self, globs: Sequence[str], *, paths: bool) -> None:
        def cleaned(glob: str) -> str:
            return glob.removeprefix("./").lstrip("/") if paths else glob

        self._paths = paths
        self.included = tuple(cleaned(glob) for glob in globs if not glob.startswith("!"))
        self._excluded = tuple(cleaned(glob[1:]) for glob in globs if glob.startswith("!"))
        self._answers: dict[str, bool] = {}

    def matches(self, name: str) -> bool:
        if name not in self._answers:
            spellings = {name}
            if self._paths:  # `*.csv` takes `DATA.CSV` too.
                stem, dot, extension = name.rpartition(".")
                spellings.add(stem + dot + extension.lower() if dot else name)
            self._answers[name] = (
                not self.included or any(map(_regex(self.included, self._paths).match, spellings))
            ) and not any(map(_regex(self._excluded, self._paths).match, spellings))
        return self._answers[name]

    def excludes(self, name: str) -> bool:
        return bool(_regex(self._excluded, self._paths).match(name))

    def rank(self, name: str) -> int:
        """The number of the last glob that includes it."""
        return max(
            (number for number, alone in enumerate(self.each.values()) if alone.matches(name)), default=-1
        )

    @cached_property
    def each(self) -> dict[str, "Globs"]:
        """Each glob that includes, by itself."""
        return {glob: Globs([glob], paths=self._paths) for glob in self.included}

    @cached_property
    def alternatives(self) -> dict[str, "Globs"]:
        """The same, with a folder's `{a,b}` spelled out. Another extension is no other place."""
        spelled: list[str] = []
        for glob in self.included:
            folder, slash, name = glob.rpartition("/")
            if "{" in folder and folder.count("{") == folder.count("}"):
                from bracex import expand

                spelled += [each + slash + name for each in expand(folder, keep_escapes=True, limit=0)]
            else:
                spelled.append(glob)
        return {glob: Globs([glob], paths=self._paths) for glob in spelled}

    @property
    def sure_words(self) -> list[set[str]]:
        """For each glob that includes, `words_of` any path that it matches has at least these."""
        masked = (_WILDCARD.sub("\0", glob) for glob in self.included)
        return [{word.lower() for word in _SURE_WORD.findall(glob)} for glob in masked]

    @property
    def folders(self) -> set[str]:
        """Folders that hold every match, so that git can leave the rest out. The top one is empty."""
        return {_MAGIC.split(glob)[0].rpartition("/")[0] for glob in self.included}
