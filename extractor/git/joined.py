"""One place to read a checkout's trees and its source's, so that either can be compared with the other."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from ..trees import LINK
from .checkout import Checkout
from .mirror import RAW, Mirror
from .remote import Remote
from .runner import Processes


class Joined(Mirror):
    """It has no objects of its own, and lasts as long as the scratch folder."""

    def __init__(self, scratch: Path, checkout: Checkout, remote: Remote) -> None:
        super().__init__(scratch, "joined", remote, Processes(), partial=False)
        self._checkout = checkout
        self._lenders = [scratch / "objects", checkout.objects]
        # As in git, zeros stand for what isn't committed.
        self._staged = "0" * hashlib.new(checkout.algorithm).digest_size * 2
        self._upstream: Mirror | None = None
        self._lenders[0].mkdir()
        self.create(checkout.algorithm)
        self.borrow_objects(self._lenders)

    def join(self, upstream: Mirror) -> None:
        self._upstream = upstream
        self.borrow_objects([*self._lenders, upstream.folder / "objects"])

    def snapshot(self) -> str:
        """Take in the working tree. The id that it returns can come last in `differences`.

        It stays an index, since writing its trees would take a file for each folder.
        """
        self._checkout.stage(self.folder / "index", self._lenders[0])
        return self._staged

    def _compare(self, pairs: list[tuple[str, str]], limits: list[str]) -> bytes:
        old, new = pairs[-1]
        if new != self._staged:
            return super()._compare(pairs, limits)
        earlier = super()._compare(pairs[:-1], limits) if pairs[:-1] else b""
        last = self.git.run("diff-index", "--cached", *RAW, old, "--", *limits)
        return b"".join([earlier, f"{old} {new}\n".encode(), last])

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
