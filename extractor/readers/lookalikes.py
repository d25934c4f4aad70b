"""A field that arrives in an entity, and looks like one in `ignore`."""

from msgspec import structs

from ...shared.records.paths import paths
from ...shared.records.storable import decode
from ...shared.state.fold import Entities
from ..mapping.names import Named, respelling
from ..mapping.parsed import Parsed
from ..problems import Tally, rejection


def without_lookalikes(parsed: Parsed, named: Named, entities: Entities) -> Parsed:
    """Reject the records that have it. Only the entities tell it from one that was always there."""
    replacing = [
        meant
        for field, meant in (parsed.unmatched or {}).items()
        if meant and "ignore" in named.get(field, ())
    ]
    for field in (*replacing, *parsed.lookalikes):
        found, key = paths(field).found, field.rpartition(".")[2].encode()
        having = [
            name
            for name, doc in parsed.records.items()
            if (key in doc or not key.isalnum()) and found(decode(doc))
        ]
        if any(name in entities and not found(decode(bytes(entities[name].doc))) for name in having):
            error = respelling(field)
            rejections = (rejection("respelled", name, str(error), error.detail) for name in having)
            rejected = set(having)
            records = {name: doc for name, doc in parsed.records.items() if name not in rejected}
            parsed = structs.replace(
                parsed, records=records, problems=Tally([*parsed.problems, *rejections]).problems()
            )
    return parsed
