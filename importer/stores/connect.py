"""A database URL -> its store. Only the driver that is needed gets imported."""

from contextlib import AbstractContextManager
from hashlib import sha256

from ...shared.errors import UsageError
from ...shared.text import without_credentials
from .base import Store, sqlite_path

DEFAULT_DATABASE = "sqlite:///tagledger.db"
_MONGO_SCHEMES = ("mongodb://", "mongodb+srv://")


def check_url(url: str) -> str:
    # The URL is not repeated, since a mistyped one can't be told from its password.
    if not url.startswith((*_MONGO_SCHEMES, "sqlite:///")) or url == "sqlite:///":
        raise UsageError(
            f"The database URL is {'not one that tagledger knows' if url else 'empty'}. Set --db or "
            "TAGLEDGER_DB to mongodb://HOST/DATABASE, mongodb+srv://HOST/DATABASE or sqlite:///PATH."
        )
    if url == "sqlite:///:memory:":
        raise UsageError("An SQLite database in memory would be gone after the import. Name a file.")
    return url


def database_name(url: str) -> str:
    """What tells one database from another in monitoring. It holds no secret."""
    if not url.startswith(_MONGO_SCHEMES):
        return f"sqlite:///{sqlite_path(url)}"
    if (name := without_credentials(url)).endswith("…"):  # No part of it was safe to show.
        name += sha256(url.partition("?")[0].rpartition("@")[2].encode()).hexdigest()[:6]
    return name


def open_store(url: str) -> AbstractContextManager[Store]:
    """Inside the block, the driver's errors become ours."""
    if check_url(url := url.strip()).startswith(_MONGO_SCHEMES):
        from .mongo.store import open_mongo

        return open_mongo(url)
    from .sqlite.store import open_sqlite

    return open_sqlite(url)
