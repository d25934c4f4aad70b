"""Applying a log's redactions, to its past and to whatever is recorded later."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from msgspec import Raw, structs

from ..records.paths import is_within, paths
from ..records.storable import Storable, decode, encode, storable
from .model import ClaimNote, Problem, Redaction

_REDACTED = "was at fault in a way that is redacted; `tagledger rebuild` judges it again"
_EXAMPLE = "record "
# Of a joined id.
_PARTS = re.compile(r"(?s)(?:[^|\\]|\\.)+")


def id_digest(salt: str, entity_id: str) -> str:
    return hashlib.sha256(f"{salt}{entity_id}".encode(errors="replace")).hexdigest()[:32]


def for_any_tag(entity_id: str, tag: str) -> str | None:
    """A joined id with `*` for its part that is the tag, if it has such a part."""
    parts: list[str] = _PARTS.findall(entity_id)
    if len(parts) < 2 or tag not in parts:
        return None
    parts[parts.index(tag)] = "*"
    return "|".join(parts)


class Redactor:
    """Of one collection."""

    def __init__(self, redactions: Iterable[Redaction]) -> None:
        self._salt = ""
        self._per_tag = False
        self._everywhere: list[str] = []
        self._erased: set[str] = set()
        # An id's digest -> the fields that go from that entity alone.
        self._by_id: defaultdict[str, list[str]] = defaultdict(list)
        for redaction in redactions:
            self._salt = self._salt or redaction.salt
            self._per_tag |= redaction.per_tag
            self._everywhere += () if redaction.ids else redaction.fields
            self._erased.update(() if redaction.fields else redaction.ids)
            for digest in redaction.ids if redaction.fields else ():
                self._by_id[digest] += redaction.fields

    def _digests(self, entity_id: str) -> list[str]:
        parts = _PARTS.findall(entity_id) if self._per_tag else ()
        general = ("|".join([*parts[:at], "*", *parts[at + 1 :]]) for at in range(len(parts)))
        return [id_digest(self._salt, name) for name in (entity_id, *general)]

    def erases(self, entity_id: str) -> bool:
        return bool(self._erased) and not self._erased.isdisjoint(self._digests(entity_id))

    def fields_of(self, entity_id: str) -> list[str]:
        digests = self._digests(entity_id) if self._by_id else ()
        return self._everywhere + [field for digest in digests for field in self._by_id.get(digest, ())]

    @property
    def fields(self) -> set[str]:
        """Those that go from any entity."""
        return {*self._everywhere, *(field for listed in self._by_id.values() for field in listed)}

    def covers(self, ids: Sequence[str], fields: Sequence[str]) -> bool:
        """Whether a redaction of these would add nothing."""
        return all(
            self.erases(name) or (bool(fields) and {*fields} <= {*self.fields_of(name)})
            for name in ids or [""]
        )

    def doc(self, entity_id: str, doc: bytes) -> bytes | None:
        """None for an entity that is erased. A record that has nothing to lose comes back itself."""
        if self.erases(entity_id):
            return None
        if fields := [field for field in self.fields_of(entity_id) if _may_have(doc, field)]:
            named, record = paths(*fields), decode(doc)
            if named.found(record):
                return encode(named.without(record))
        return doc

    def stored_doc(self, entity_id: str, doc: bytes) -> Storable | None:
        """The same for a record that was vouched for already."""
        left = self.doc(entity_id, doc)
        return None if left is None else Storable(doc) if left is doc else storable(left)

    def note(self, note: ClaimNote) -> ClaimNote | None:
        if not (ids := [name for name in (note.id, *note.more) if not self.erases(name)]):
            return None
        claims = note.claims and [
            structs.replace(claim, doc=Raw(self.stored_doc(ids[0], bytes(claim.doc)) or b""))
            if claim.doc
            else claim
            for claim in note.claims
        ]
        return structs.replace(note, id=ids[0], more=ids[1:], claims=claims)

    def names_file(self, file: str) -> bool:
        """Whether the file's path tells an erased id."""
        path = PurePosixPath(file)
        return bool(path.name) and any(
            map(self.erases, (file, path.stem, str(path.with_suffix("")), *path.parts))
        )

    def problem(self, found: Problem) -> Problem | None:
        """None for one that is about an erased entity alone. Its text moves to `detail` if it could tell."""
        is_erased = bool(found.record) and self.erases(found.record or "")
        ids = [name for name in found.ids if not self.erases(name)]
        if not ids and ((is_erased and found.count == 1) or self.names_file(found.file)):
            return None
        examples = [text for text in found.examples if not self._may_tell(text)]
        found = structs.replace(found, record=None if is_erased else found.record, ids=ids, examples=examples)
        # Release 1.0.0 gave no code, and could quote anything.
        if (
            is_erased
            or not found.code
            or any(_concerns(found, field) for field in self.fields_of(found.record or ""))
        ):
            return structs.replace(found, cause=_REDACTED, detail=f"{found.cause} {found.detail}".strip())
        return found

    def _may_tell(self, example: str) -> bool:
        name = example.removeprefix(_EXAMPLE)
        return bool(self._erased) and name != example and (name.endswith("…") or self.erases(name))


def erasures(redactions: Iterable[Redaction]) -> dict[str, int]:
    """What was erased -> for how many ids. Another log that repeats the redactions has the same."""
    found = Counter[str]()
    for each in redactions:
        for name in [f"{each.collection}.{field}" for field in each.fields] or [each.collection]:
            found[f"{name} by id" if each.ids else name] += len(each.ids) or 1
    return dict(found)


def _may_have(doc: bytes, field: str) -> bool:
    key = field.rpartition(".")[2]
    return not (key.isascii() and key.replace("_", "").isalnum()) or key.encode() in doc


def _concerns(found: Problem, field: str) -> bool:
    if found.field:
        return is_within(found.field, field) or is_within(field, found.field) or "*" in field + found.field
    return field.rpartition(".")[2] in found.cause


def redactors(redactions: Iterable[Redaction]) -> dict[str, Redactor]:
    """By collection."""
    listed = list(redactions)
    return {
        name: Redactor(each for each in listed if each.collection == name)
        for name in {each.collection for each in listed}
    }
