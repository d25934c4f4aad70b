"""The repository that business logic is written against, and ours, which records what it does."""

from base64 import b64encode
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, Protocol, TypeVar, cast, overload

import msgspec

from ...shared.errors import UnstorableError, UsageError
from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.fit import Fit
from ...shared.records.ids import DESCRIPTIONS, spelled_as
from ...shared.records.paths import paths
from ...shared.records.settings import (
    Index,
    Settings,
    WriterKind,
    alternatives,
    check_collection_name,
    check_settings,
)
from ...shared.records.storable import check_id, decode, encode, encode_from_code, storable
from ...shared.text import did_you_mean
from ..hooks.model_codec import ModelCodec, model_codec
from ..hooks.models import stored_name
from ..mapping.ids import make_id
from ..state.result import ExtractResult
from .workspace import Workspace

Model = TypeVar("Model")

_action: ContextVar[str] = ContextVar("action", default="")


class Repository(Protocol[Model]):
    """An id is the value of the id field, or a tuple of values where there are several."""

    def save(self, entity: Model, /) -> None:
        """Insert or update. Saving an equal entity does nothing."""

    def delete(self, id: Any, /) -> None:
        """Deleting an id that isn't there does nothing."""

    def get(self, id: Any, /) -> Model | None:
        """A copy of the entity, or None."""
        ...

    def find(self, /, **equals: Any) -> list[Model]:
        """The entities whose fields equal these values."""
        ...

    def all(self) -> list[Model]: ...

    def __len__(self) -> int: ...

    def __contains__(self, id: Any, /) -> bool: ...


class Run:
    """Hands out recording repositories. Everything on it is safe to call from several threads."""

    def __init__(self, workspace: Workspace, result: ExtractResult) -> None:
        self._workspace = workspace
        self._result = result
        self._session = _Session(workspace)

    @property
    def result(self) -> ExtractResult:
        """The counts and the changelog's path, once the `with` block has ended."""
        return self._result

    @overload
    def repository(  # pyright: ignore[reportOverlappingOverload]
        self,
        name: str,
        model: type[dict[Any, Any]] = dict,
        *,
        id: str | Sequence[str] | Callable[[Record], Any] = "id",
        **settings: Any,
    ) -> Repository[Record]: ...

    @overload
    def repository(
        self,
        name: str,
        model: type[Model],
        *,
        id: str | Sequence[str] | Callable[[Model], Any] = "id",
        **settings: Any,
    ) -> Repository[Model]: ...

    @overload
    def repository(
        self, name: str, model: Any, *, id: str | Sequence[str] | Callable[[Any], Any] = "id", **settings: Any
    ) -> Repository[Any]: ...

    def repository(self, name: str, model: Any = dict, *, id: Any = "id", **settings: Any) -> Repository[Any]:
        """The collection `name`, holding plain dicts, or a pydantic model, dataclass or union of them.

        `id` is a field's name, a list of them, or a function. `settings` are the collection keys
        `id_type`, `types`, `extended_json`, `indexes`, `history`, `references`, `max_removed` and
        `max_entities`. One that is left out keeps its recorded value.
        """
        codec = None if model is dict else model_codec(model)
        if codec and not callable(id) and (id_type := codec.id_type_by([id] if isinstance(id, str) else id)):
            settings = {"id_type": id_type} | settings
        with self._session:
            recorded = self._workspace.settings_of(check_collection_name(name))
            declared = _settings(self._workspace.writer, recorded, codec, settings)
            self._workspace.declare(name, declared)
            return _Recording(self._session, name, codec, _id_reader(id, codec), declared)

    @contextmanager
    def action(self, name: str) -> Generator[None]:
        """Label the changes that this thread or task makes inside the block."""
        check_id(name)
        token = _action.set(name)
        try:
            yield
        finally:
            _action.reset(token)

    def close(self) -> None:
        with self._session:
            self._session.closed = True


class _Session:
    """What a run's repositories share. Entering it takes their lock."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.closed = False
        self._lock = workspace.lock

    def __enter__(self) -> None:
        self._lock.acquire()
        if self.closed:
            self._lock.release()
            raise UsageError("This run has ended, so nothing more can be recorded. Use it inside its block.")

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class _Recording(Generic[Model]):
    def __init__(
        self,
        session: _Session,
        name: str,
        codec: ModelCodec | None,
        read_id: Callable[[Any], Any],
        settings: Settings,
    ) -> None:
        self._session = session
        self._name = name
        self._codec = codec
        self._read_id = read_id
        self._fit = Fit(settings)
        self._settings = settings
        self._binary = [field for field, kind in settings.types.items() if "binary" in alternatives(kind)]
        self._workspace = session.workspace
        self._shelf = session.workspace.shelf(name)

    def save(self, entity: Model, /) -> None:
        if not isinstance(entity, self._codec.classes if self._codec else Mapping):
            expected = self._codec.name if self._codec else "dict"
            raise UnstorableError(f"`{self._name}` holds {expected}s, not {type(entity).__name__}s.")
        saved = cast("Any", entity)
        if (entity_id := _as_id(self._read_id(saved))) is None:
            raise UnstorableError(
                f"Can't save to `{self._name}`: the id is missing, blank, a list or a mapping."
            )
        try:
            if (spelled := spelled_as(entity_id, id_type := self._settings.id_type)) is None:
                raise UnstorableError(f"the id is not {DESCRIPTIONS[id_type]}, as `id_type` asks")
            entity_id, doc = spelled, storable(self._encode(saved))
            if self._fit.needed:
                self._fit.checked(doc)
        except UnstorableError as error:
            raise UnstorableError(f"Can't save `{entity_id}` to `{self._name}`: {error}.") from None
        with self._session:
            self._workspace.saves[self._name] += 1
            if (codec := self._codec) and codec.has_factories:
                before = self._workspace.last_saved(self._name, entity_id)
                if before and before != doc and codec.differs_only_by_chance(saved, before):
                    doc = storable(before)
            self._workspace.edit(self._name, entity_id, doc, _action.get())

    def _encode(self, entity: Any) -> bytes:
        if self._codec:
            return encode(self._codec.dump(entity))
        record = dict(entity)
        return encode_from_code(paths(*self._binary).edited(record, _as_base64) if self._binary else record)

    def _known_id(self, id: Any) -> str:
        """An entity can be older than the collection's `id_type`, and then has its id as it was given."""
        if isinstance(id, self._codec.classes if self._codec else Mapping):
            raise UsageError(
                f"`{self._name}` was given a whole entity in place of its id. Pass the id alone."
            )
        text = _as_id(id) or ""
        return text if text in self._shelf.docs else spelled_as(text, self._settings.id_type) or text

    def delete(self, id: Any, /) -> None:
        with self._session:
            self._workspace.edit(self._name, self._known_id(id), None, _action.get())

    def get(self, id: Any, /) -> Model | None:
        doc = self._doc(id)
        return None if doc is None else self._load(doc)

    def find(self, /, **equals: Any) -> list[Model]:
        # Dates and decimals in a dict come back as text, so they are compared as text.
        wanted: Record = equals if self._codec else decode(encode(equals))
        readers = {field: _field_reader(field, self._codec) for field in wanted}
        with self._session:
            choices = [
                self._shelf.candidates(
                    self._codec, field, lambda doc, read=read: read(self._load(doc)), wanted[field]
                )
                for field, read in readers.items()
            ]
            fewest = min(choices, key=len, default=self._shelf.docs)
            docs = [self._shelf.docs[name] for name in sorted(fewest) if all(name in ids for ids in choices)]
        loaded = map(self._load, map(bytes, docs))
        return [
            entity
            for entity in loaded
            if all(read(entity) == wanted[field] for field, read in readers.items())
        ]

    def all(self) -> list[Model]:
        return self.find()

    def __len__(self) -> int:
        with self._session:
            return len(self._shelf.docs)

    def __contains__(self, id: Any, /) -> bool:
        return self._doc(id) is not None

    def _doc(self, id: Any) -> bytes | None:
        with self._session:
            doc = self._shelf.docs.get(self._known_id(id))
        return None if doc is None else bytes(doc)

    def _load(self, doc: bytes) -> Model:
        return self._codec.load(doc) if self._codec else decode(doc)


def _as_base64(value: Any) -> Any:
    if is_list(value):
        return list(map(_as_base64, value))
    return b64encode(value).decode() if isinstance(value, bytes) else value


def _as_id(value: Any) -> str | None:
    return make_id(cast("tuple[Any, ...]", value) if isinstance(value, tuple) else (value,))


def _id_reader(id: Any, codec: ModelCodec | None) -> Callable[[Any], Any]:
    if callable(id):
        return id
    readers = [_field_reader(field, codec) for field in ([id] if isinstance(id, str) else id)]
    return readers[0] if len(readers) == 1 else lambda entity: tuple(read(entity) for read in readers)


def _field_reader(field: str, codec: ModelCodec | None) -> Callable[[Any], Any]:
    """A model's field goes by its name or its alias."""
    if codec is None:
        return lambda record: record.get(field)
    fields = codec.own_fields
    name = next(
        (name for name, info in fields.items() if field in (info.alias, stored_name(name, info))), field
    )
    if name not in fields and not any(hasattr(kind, name) for kind in codec.classes):
        hint = did_you_mean(field, fields) or f" It has: {', '.join(fields)}."
        raise UsageError(f"{codec.name} has no field `{field}`.{hint}")
    if len(codec.classes) > 1:  # Not each of them need have the field.
        return lambda entity: getattr(entity, name, None)
    return lambda entity: getattr(entity, name)


def _index(given: Any) -> Any:
    """From any of the config's spellings."""
    if isinstance(given, Index):
        return given
    keys: Record = given if is_mapping(given) else {"fields": given}
    if unknown := min(keys.keys() - set(Index.__struct_fields__), default=None):
        raise UsageError(f"`{unknown}` is no key of an index. Use `fields`, `unique` and `type`.")
    fields = keys.get("fields")
    return msgspec.convert(keys | {"fields": [fields] if isinstance(fields, str) else fields}, Index).recorded


def _settings(
    writer: WriterKind, recorded: Settings | None, codec: ModelCodec | None, given: Record
) -> Settings:
    known = [name for name in Settings.__struct_fields__ if name != "writer"]
    if unknown := min(given.keys() - set(known), default=None):
        raise UsageError(f"`{unknown}` is no setting of a repository.{did_you_mean(unknown, known)}")
    keys: Record = msgspec.structs.asdict(recorded or Settings()) | given | {"writer": writer}
    if codec:
        others = {
            field: kind
            for field, kind in keys["types"].items()
            if "types" in given or field not in codec.fields
        }
        keys["types"] = codec.types | others
    try:
        keys["indexes"] = list(map(_index, keys["indexes"]))
        return check_settings(msgspec.convert(keys, Settings))
    except msgspec.ValidationError as error:
        raise UsageError(f"A repository's settings are wrong: {error}.") from None
