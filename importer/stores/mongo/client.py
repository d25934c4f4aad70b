"""Talking to MongoDB: connection settings, retries of transient faults, and errors without secrets."""

import re
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote

from pymongo import MongoClient, ReadPreference, WriteConcern, errors
from pymongo.database import Database
from pymongo.read_concern import ReadConcern

from ....shared.errors import OperationError, UsageError
from ....shared.text import redacted, shortened, without_credentials

T = TypeVar("T")
Document = dict[str, Any]

RETRY_SECONDS = 90
# The URL's own options win over these.
_DEFAULTS = {
    "serverSelectionTimeoutMS": 5000,
    "connectTimeoutMS": 5000,
    "socketTimeoutMS": 20_000,
    "appname": "tagledger",
}
_TRANSIENT_LABELS = ("TransientTransactionError", "RetryableWriteError", "UnknownTransactionCommitResult")
_TRANSIENT_CODES = {
    6: "HostUnreachable",
    7: "HostNotFound",
    43: "CursorNotFound",
    64: "WriteConcernFailed",
    89: "NetworkTimeout",
    91: "ShutdownInProgress",
    133: "FailedToSatisfyReadPreference",
    134: "ReadConcernMajorityNotAvailableYet",
    175: "QueryPlanKilled",
    189: "PrimarySteppedDown",
    237: "CursorKilled",
    262: "ExceededTimeLimit",
    9001: "SocketException",
    10107: "NotWritablePrimary",
    11600: "InterruptedAtShutdown",
    11601: "Interrupted",
    11602: "InterruptedDueToReplStateChange",
    13435: "NotPrimaryNoSecondaryOk",
    13436: "NotPrimaryOrSecondary",
}
_ADVICE = {
    13: "Give the user the readWrite role on this database.",
    18: "Check the user, the password and `authSource` in the URL.",
    66: "Two ids differ only in ways that the collection's collation ignores. Give it the simple collation.",
    121: (
        "The collection's validator must allow the record, with `_id` and `_origin`. Mend one of them, "
        "then retry."
    ),
    11000: (
        "The id or a unique value is taken by a document that isn't ours. Retry, to see what can be adopted."
    ),
}


class Connection:
    def __init__(self, url: str) -> None:
        self.label = without_credentials(url)
        given = dict(parse_qsl(url.partition("?")[2]))
        secrets = [
            spelling
            for found in re.findall(r"(?s)://[^:]*:([^@]*)@", url)
            for spelling in (found, unquote(found))
        ]
        self._secrets = secrets + [
            value for key, value in given.items() if re.search("(?i)password|properties", key)
        ]
        options: dict[str, Any] = {
            key: value for key, value in _DEFAULTS.items() if key.lower() not in map(str.lower, given)
        }
        try:
            with warnings.catch_warnings():
                # pymongo ignores a mistyped option with a warning, which could mean no TLS.
                warnings.simplefilter("error", UserWarning)
                # Without connecting, so that a DNS failure is not taken for a wrong URL.
                self.client: MongoClient[Document] = MongoClient(url, tz_aware=True, connect=False, **options)
        except (errors.PyMongoError, ValueError, UserWarning, OSError) as error:
            # A password with a raw `/` or `@` gets cut into pieces that the driver's message may quote.
            cause = (
                "percent-encode the password"
                if re.search("[/?#]", "".join(secrets[:1])) or url.partition("?")[0].count("@") > 1
                else self._redacted(error)
            )
            raise UsageError(f"The URL of {self.label} is not valid: {cause}. Mend --db.") from None
        self.stopping = threading.Event()

    def database(self) -> Database[Document]:
        try:
            return self.client.get_default_database(
                read_preference=ReadPreference.PRIMARY,
                write_concern=WriteConcern("majority"),
                read_concern=ReadConcern("majority"),
            )
        except (errors.ConfigurationError, errors.InvalidName):
            raise UsageError(
                f"{self.label} names no database. End it with /DATABASE, before any `?`."
            ) from None

    def retrying(self, action: Callable[[], T]) -> T:
        """The action must be safe to repeat. A standalone server gets no retries from the driver."""
        deadline = time.monotonic() + RETRY_SECONDS
        while True:
            try:
                return action()
            except errors.PyMongoError as error:
                if not _is_transient(error) or time.monotonic() > deadline or self.stopping.wait(0.25):
                    raise

    def failure(self, error: errors.PyMongoError) -> OperationError:
        if isinstance(error, errors.ConnectionFailure | errors.ConfigurationError):
            cause = re.split(r" \(configured timeouts|, Timeout: ", self._redacted(error))[0]
            return OperationError(f"Can't reach {self.label}: {cause}. Check that it is up, and check --db.")
        detail = first_error(error)
        cause = shortened(
            self._redacted(detail.get("errmsg") or error).partition(" to execute command")[0], 300
        )
        if rejected := detail.get("errInfo", {}).get("failingDocumentId"):
            cause += f" (`{shortened(str(rejected))}` in `{detail.get('collection', '?')}`)"
        advice = _ADVICE.get(detail.get("code", 0), "The next import finishes the job.")
        return OperationError(f"{self.label} refused: {cause.rstrip('.')}. {advice}")

    def _redacted(self, message: object) -> str:
        return redacted(str(message), self._secrets).rstrip(".")


def first_error(error: errors.PyMongoError) -> Document:
    details: Any = getattr(error, "details", None) or {}
    listed: list[Any] = [*(details.get("writeErrors") or ()), *(details.get("writeConcernErrors") or ())]
    return listed[0] if listed else details


def _is_transient(error: errors.PyMongoError) -> bool:
    if isinstance(error, errors.ClientBulkWriteException) and isinstance(error.error, errors.PyMongoError):
        return _is_transient(error.error)
    return (
        isinstance(error, errors.ConnectionFailure)
        or any(map(error.has_error_label, _TRANSIENT_LABELS))
        or first_error(error).get("code") in _TRANSIENT_CODES
    )
