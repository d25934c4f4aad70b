"""The summary of a log: counts, open errors, and the status of each source.

A database stores the summary with its position, so that commands such as `wait` need no log.
"""

from msgspec import Struct, field

# The top-level fields that each collection's records have ever had, or None if they are too many to list.
FieldNames = dict[str, list[str] | None]


class OpenError(Struct, frozen=True, omit_defaults=True):
    """An open problem of the severity "error", reduced to what tells how much data it keeps back."""

    source: str
    # This is empty for a handler's error, which concerns every collection.
    collection: str
    # The problem as it is shown to users, shortened.
    text: str
    # This is set for an error in a collection where each tag has entities of its own.
    tag: str = ""
    # Whether a whole file, or a handler's whole revision, couldn't be read.
    is_unreadable: bool = field(default=False, name="unread")
    # The number of entities that keep their last good value because of the error.
    held: int = 0
    # The name of the field, if the error is that a field vanished from every record.
    lost_field: str = ""


class SourceStatus(Struct, omit_defaults=True):
    """The revision at which a source stands, and whether its data has arrived despite any errors."""

    revision: str = ""
    commit: str | None = None
    # The collections to which the source has supplied a record. Each value says whether a single file has
    # supplied several records.
    supplied_collections: dict[str, bool] = field(default_factory=dict[str, bool], name="fed")
    # Whether there has been a revision by which the source had supplied records, and at which no error kept
    # a collection from getting its first record.
    has_begun: bool = field(default=False, name="begun")
    # The point number of the source's last revision at which no error kept much data back, or else 0.
    complete_at: int = field(default=0, name="whole_at")


class Summary(Struct, omit_defaults=True):
    """The figures of a log up to one point. The next import updates them from the later revisions alone."""

    revisions: int = 0
    # The number of entities in each collection, and the number of changes that it has ever had.
    entities: dict[str, int] = field(default_factory=dict[str, int])
    changes: dict[str, int] = field(default_factory=dict[str, int])
    fields: FieldNames = field(default_factory=FieldNames)
    sources: dict[str, SourceStatus] = field(default_factory=dict[str, SourceStatus])
    # The open errors, by the key of their problem.
    errors: dict[str, OpenError] = field(default_factory=dict[str, OpenError])
    # Whether some open errors were left out, since there were too many.
    errors_truncated: bool = field(default=False, name="abridged")
