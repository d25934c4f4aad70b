"""Where a log stands, from the two ends of its head."""

from typing import Any

import msgspec
from msgspec import Struct

from ..format.model import Trailer
from ..log.chain import Log


class LogStatus(Struct, frozen=True):
    location: str
    run: int
    # The state after the newest run.
    trailer: Trailer
    # These are None until the first run.
    name: str | None = None
    created: str | None = None
    first_digest: str | None = None

    @property
    def held(self) -> int:
        return sum(self.trailer.held.values())

    @property
    def left_out(self) -> dict[str, list[str]]:
        """Source -> its tags that are newer than its state, and not selected."""
        return {name: cursor.left_out for name, cursor in self.trailer.sources.items() if cursor.left_out}

    def as_json(self) -> dict[str, Any]:
        trailer = self.trailer
        return {
            "log": self.name,
            "run": self.run,
            "created": self.created,
            "digest": trailer.digest or None,
            "first_digest": self.first_digest,
            "sources": {
                source: {key: getattr(cursor, key) for key in ("revision", "commit", "date", "left_out")}
                for source, cursor in trailer.sources.items()
            },
            "collections": {
                name: {"entities": count, "held": trailer.held.get(name, 0)}
                for name, count in trailer.entities.items()
            },
            "redactions": [
                {
                    "collection": each.collection,
                    "date": each.date,
                    "fields": each.fields,
                    "ids": len(each.ids),
                }
                for each in trailer.redactions
            ],
            "held": self.held,
            "open_errors": trailer.open.get("error", 0),
            "open_warnings": trailer.open.get("warning", 0),
            "open_problems": msgspec.to_builtins(trailer.first_open),
        }


def log_status(log: Log) -> LogStatus:
    if log.head is None:
        return LogStatus(str(log), 0, Trailer({}, 0))
    header = log.head.header
    return LogStatus(
        str(log), log.runs, log.head.trailer, header.log, header.created, log.changelog(log.first).digest
    )
