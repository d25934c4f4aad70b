"""One request: what its address asks for, and the addresses of its variations."""

import re
from collections.abc import Collection

from ....shared.errors import UsageError
from ....shared.queries.following import Indexing
from ....shared.queries.index import Index
from ....shared.queries.listings import Window
from ....shared.text import a_few, shortened
from ..rendering import Site, address, render

PAGE_SIZE = 50

# A small log, or one more run, is indexed sooner than a notice could be read.
_PATIENCE_SECONDS = 1
_LONGEST_FILTER = 1000


class NotIndexedError(Exception):
    pass


class Visit:
    def __init__(self, page: str, values: dict[str, str], site: Site, indexing: Indexing) -> None:
        self.page, self.values, self.site, self.outline = page, values, site, site.outline
        self._indexing = indexing
        self.text = self.get("q")[:_LONGEST_FILTER]
        self.collection, self.source = self.get("collection"), self.get("source")
        self.outline.require(collection=self.collection, source=self.source)

    def get(self, key: str) -> str:
        return self.values.get(key, "").strip()

    def need(self, key: str) -> str:
        """As it is, since an id can end in a space."""
        if not self.values.get(key, ""):
            raise UsageError(f"The address lacks its `{key}`. Check that all of it was copied.")
        return self.values[key]

    def choice(self, key: str, choices: Collection[str], default: str = "") -> str:
        if (value := self.get(key)) and value not in choices:
            raise UsageError(f"`{key}` can't be `{shortened(value)}` here. Write one of {a_few(choices, 9)}.")
        return value or default

    def window(self, *sorts: str, size: int = PAGE_SIZE) -> Window:
        """The first sort is the default. A leading `-` turns one round."""
        page = self.get("page") or "1"
        if not re.fullmatch("[1-9][0-9]{0,8}", page):
            raise UsageError(f"There is no page `{shortened(page)}`. Pages are numbered from 1.")
        both_ways = [sign + sort.removeprefix("-") for sort in sorts for sign in ("", "-")]
        sort = self.choice("sort", both_ways, sorts[0]) if sorts else ""
        return Window((int(page) - 1) * size, size, sort.removeprefix("-"), sort.startswith("-"))

    def index(self) -> Index:
        if not self._indexing.covers(self.outline, _PATIENCE_SECONDS):
            done, total = self._indexing.index.changes, sum(release.size for release in self.outline.releases)
            raise NotIndexedError(
                f"{done:,} of {total:,} changes so far. This page opens by itself when that is done. "
                "The overview, the releases and the open problems are ready."
            )
        return self._indexing.index

    def but(self, **changed: object) -> str:
        """This address with other values, from its first page."""
        return address(self.page, **(self.values | {"page": None} | changed))

    def render(self, template: str, **context: object) -> str:
        return render(template, self.site, visit=self, **context)
