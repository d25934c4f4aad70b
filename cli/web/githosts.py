"""Links to commits and files on a source's git host."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from ...shared.format.model import Change, RevisionHead

# No user, password, query or variable: each can hold a secret.
_PLAIN_ADDRESS = re.compile(r"(https?://([\w.-]+)(?::[0-9]+)?/[\w.~%+/-]+?)(?:\.git)?/?", re.ASCII)


class _Layout(NamedTuple):
    commit: str
    file: str
    line: str = "#L{}"


_GITHUB = _Layout("/commit/{commit}", "/blob/{commit}/{path}")
_GITEA = _Layout("/commit/{commit}", "/src/commit/{commit}/{path}")
# By a word in the host's name. Any other host is taken to be like GitHub.
_LAYOUTS = {
    "gitlab": _Layout("/-/commit/{commit}", "/-/blob/{commit}/{path}"),
    "bitbucket.org": _Layout("/commits/{commit}", "/src/{commit}/{path}", "#lines-{}"),
    "dev.azure.com": _Layout("/commit/{commit}", "?version=GC{commit}&path=/{path}", "&line={}"),
    "codeberg": _GITEA,
    "forgejo": _GITEA,
    "gitea": _GITEA,
}


class GitHosts:
    def __init__(self, *addresses: Mapping[str, object]) -> None:
        """Each maps sources to what may be an address. A later one wins."""
        self._known = {
            source: (found[1], next((kind for word, kind in _LAYOUTS.items() if word in found[2]), _GITHUB))
            for some in addresses
            for source, address in some.items()
            if isinstance(address, str) and (found := _PLAIN_ADDRESS.fullmatch(address))
        }

    def repository(self, source: str) -> str | None:
        return self._known[source][0] if source in self._known else None

    def commit(self, head: RevisionHead) -> str | None:
        if head.source not in self._known or not head.commit:
            return None
        address, layout = self._known[head.source]
        return address + layout.commit.format(commit=quote(head.commit, ""))

    def file(self, head: RevisionHead, path: str, line: int | None = None) -> str | None:
        if head.source not in self._known or not head.commit or not path:
            return None
        address, layout = self._known[head.source]
        file = layout.file.format(commit=quote(head.commit, ""), path=quote(path))
        return address + file + (layout.line.format(line) if line else "")

    def file_of(self, change: Change) -> str | None:
        """None where another source's or tag's revision made the change: its commit lacks the file."""
        head = change.revision
        is_own = change.owner == head.source and change.place.tag in ("", head.revision)
        return self.file(head, change.file) if is_own else None
