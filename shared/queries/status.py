"""Reads where a log stands from the headers and trailers of its changelogs, without reading any change."""

from typing import Any

import msgspec
from msgspec import Struct

from ..format.model import Trailer
from ..log.chain import Log


class LogStatus(Struct, frozen=True):
    """Where a log stands after its newest run, as `tagledger status` shows it."""

    location: str
    # The newest run, or 0 for an empty log.
    run: int
    # The newest changelog's trailer, which describes the state after that run.
    trailer: Trailer
    # The log's name, the time of its newest run, and its first changelog's digest. An empty log has none.
    name: str | None = None
    created: str | None = None
    first_digest: str | None = None

    @property
    def held(self) -> int:
        """The number of held entities in all collections."""
        return sum(self.trailer.held.values())

    @property
    def skipped_tags(self) -> dict[str, list[str]]:
        """For each source that has any, the tags that are newer than its cursor but were not selected."""
        return {
            name: cursor.skipped_tags for name, cursor in self.trailer.sources.items() if cursor.skipped_tags
        }

    def as_json(self) -> dict[str, Any]:
        trailer = self.trailer
        return {
            "log": self.name,
            "run": self.run,
            "created": self.created,
            "digest": trailer.digest or None,
            "first_digest": self.first_digest,
            "sources": {
                source: {
                    "revision": cursor.revision,
                    "commit": cursor.commit,
                    "date": cursor.date,
                    "left_out": cursor.skipped_tags,
                }
                for source, cursor in trailer.sources.items()
            },
            "collections": {
                name: {"entities": count, "held": trailer.held.get(name, 0)}
                for name, count in trailer.entities.items()
            },
            "redactions": [
                {
                    "collection": redaction.collection,
                    "date": redaction.date,
                    "fields": redaction.fields,
                    "ids": len(redaction.ids),
                }
                for redaction in trailer.redactions
            ],
            "held": self.held,
            "open_errors": trailer.open.get("error", 0),
            "open_warnings": trailer.open.get("warning", 0),
            "open_problems": msgspec.to_builtins(trailer.first_open),
        }


def read_log_status(log: Log) -> LogStatus:
    if log.head is None:
        return LogStatus(str(log), 0, Trailer({}, 0))
    header = log.head.header
    return LogStatus(
        str(log), log.runs, log.head.trailer, header.log, header.created, log.changelog(log.first).digest
    )
