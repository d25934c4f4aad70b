"""The log up to a point in figures, which a database keeps so that questions about it need no log."""

from msgspec import Struct, field

# Collection -> the top-level fields that its records have ever had; None where they are too many to list.
FieldNames = dict[str, list[str] | None]


class OpenError(Struct, frozen=True, omit_defaults=True):
    source: str
    # Empty for a handler's, which concerns every collection.
    collection: str
    text: str
    tag: str = ""
    # Whether nothing of a file could be read.
    unread: bool = False
    held: int = 0
    # A field that vanished from every record.
    lost_field: str = ""


class Arrival(Struct, omit_defaults=True):
    """How much of one source's data has come."""

    # The revision at which it stands.
    revision: str = ""
    commit: str | None = None
    # Each collection that it has given a record -> whether a file of it has given several.
    fed: dict[str, bool] = field(default_factory=dict[str, bool])
    # Whether at some revision, no error had kept a collection from getting its first record.
    begun: bool = False
    # The `point` of its last revision from which no error kept data back.
    whole_at: int = 0


class Summary(Struct, omit_defaults=True):
    """The log up to one point. The next import carries it on from there."""

    revisions: int = 0
    # By collection.
    entities: dict[str, int] = field(default_factory=dict[str, int])
    changes: dict[str, int] = field(default_factory=dict[str, int])
    fields: FieldNames = field(default_factory=FieldNames)
    sources: dict[str, Arrival] = field(default_factory=dict[str, Arrival])
    # By key.
    errors: dict[str, OpenError] = field(default_factory=dict[str, OpenError])
    # Whether there were too many errors to keep them all.
    abridged: bool = False
