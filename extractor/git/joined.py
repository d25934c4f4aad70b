"""One place to read a checkout's trees and its source's, so that either can be compared with the other."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..trees import LINK
from .checkout import Checkout
from .mirror import Mirror
from .remote import Remote
from .runner import Processes


class Joined(Mirror):
    """It has no objects of its own, and lasts as long as the scratch folder."""

    def __init__(self, scratch: Path, checkout: Checkout, remote: Remote) -> None:
        super().__init__(scratch, "joined", remote, Processes(), partial=False)
        self._lenders = [scratch / "objects", checkout.objects]
        self._upstream: Mirror | None = None
        self._lenders[0].mkdir()
        self.create(checkout.algorithm)
        self.borrow_objects(self._lenders)

    def join(self, upstream: Mirror) -> None:
        self._upstream = upstream
        self.borrow_objects([*self._lenders, upstream.folder / "objects"])

    def fetch(self, ids: Sequence[str]) -> dict[str, int]:
        if self._upstream is None:
            return super().fetch(ids)
        sizes = self._sizes(ids)
        return sizes | self._upstream.fetch([name for name in ids if name not in sizes])

    def wipe(self) -> None:
        if self._upstream:
            self._upstream.wipe()

    def file(self, tree: str, path: Path) -> bytes | None:
        name = os.fsdecode(path)
        if (content := self.differences([tree], [name])[0].get(name)) in (None, LINK):
            return None
        assert content
        self.fetch([content])
        with self.contents() as contents:
            (data,) = contents.read([content])
        return data
