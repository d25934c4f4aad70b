"""Reads and validates the query parameters of a request for a page."""

import re
from collections.abc import Collection

from ....shared.errors import UsageError
from ....shared.queries.following import BackgroundIndexer
from ....shared.queries.index import ChangeIndex
from ....shared.queries.listings import PageWindow
from ....shared.text import format_list, shorten
from ..rendering import Site, build_url, render

_DEFAULT_PAGE_SIZE = 50
# A request waits this long for the index, since a small log, or one more run, is indexed before
# a notice could be read.
_INDEX_WAIT_SECONDS = 1
_MAX_SEARCH_CHARACTERS = 1000


class IndexNotReadyError(Exception):
    """The page needs the index of all changes, which is still being built. The message tells the progress."""


class PageRequest:
    """One request for a page, with its query parameters and the log that it is answered from.

    `page` is the URL's path without its slash. `search_text`, `collection` and `source` hold the filters that
    most pages share, and are empty when unset. A wrong parameter raises `UsageError`, which becomes a 404.
    """

    def __init__(self, page: str, parameters: dict[str, str], site: Site, indexer: BackgroundIndexer) -> None:
        self.page = page
        self.outline = site.outline
        self._parameters = parameters
        self._site = site
        self._indexer = indexer
        self.search_text = self.get("q")[:_MAX_SEARCH_CHARACTERS]
        self.collection = self.get("collection")
        self.source = self.get("source")
        self.outline.require(collection=self.collection, source=self.source)

    def get(self, key: str) -> str:
        """Return a parameter without surrounding spaces, or "" if it is absent."""
        return self._parameters.get(key, "").strip()

    def get_required(self, key: str) -> str:
        """Return a parameter that must be there. It is not stripped, since an id can end in a space."""
        if not self._parameters.get(key):
            raise UsageError(f"The address lacks its `{key}`. Check that all of it was copied.")
        return self._parameters[key]

    def get_choice(self, key: str, choices: Collection[str], default: str = "") -> str:
        """Return a parameter that must be one of the choices, or `default` if it is absent."""
        value = self.get(key)
        if value and value not in choices:
            raise UsageError(
                f"`{key}` can't be `{shorten(value)}` here. Write one of {format_list(choices, 9)}."
            )
        return value or default

    def get_window(self, *sorts: str, size: int = _DEFAULT_PAGE_SIZE) -> PageWindow:
        """Return the part of a list, and the order, that the parameters `page` and `sort` ask for.

        `sorts` are the orders that the list offers, the default first. A leading `-` means descending, and
        either direction of each order is accepted. `size` is the number of items on a page.
        """
        page = self.get("page") or "1"
        if not re.fullmatch("[1-9][0-9]{0,8}", page):
            raise UsageError(f"There is no page `{shorten(page)}`. Pages are numbered from 1.")
        choices = [sign + sort.removeprefix("-") for sort in sorts for sign in ("", "-")]
        sort = self.get_choice("sort", choices, sorts[0]) if sorts else ""
        return PageWindow((int(page) - 1) * size, size, sort.removeprefix("-"), sort.startswith("-"))

    def wait_for_index(self) -> ChangeIndex:
        """Return the index of all changes. Raise `IndexNotReadyError` unless it is complete in a moment."""
        if not self._indexer.wait_until_covers(self.outline, _INDEX_WAIT_SECONDS):
            total = sum(release.size for release in self.outline.releases)
            raise IndexNotReadyError(
                f"{self._indexer.index.change_count:,} of {total:,} changes so far. This page opens by "
                "itself when that is done. The overview, the releases and the open problems are ready."
            )
        return self._indexer.index

    def url_with(self, **changed: object) -> str:
        """Return this URL with some parameters changed, or removed by None. `page` is reset unless given."""
        return build_url(self.page, **(self._parameters | {"page": None} | changed))

    def render(self, template: str, **context: object) -> str:
        """Return a template's HTML. The template gets this request as `request`."""
        return render(template, self._site, request=self, **context)
