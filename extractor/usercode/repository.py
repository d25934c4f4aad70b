"""The repository that business logic is written against, and ours, which records what it does."""

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, Protocol, TypeVar, cast, overload

import msgspec
from pydantic import BaseModel

from ...shared.errors import UnstorableError, UsageError
from ...shared.records.fields import Record
from ...shared.records.fit import Fit
from ...shared.records.settings import Settings, Types, WriterKind, check_collection_name, check_settings
from ...shared.records.storable import check, check_id, decode, encode, storable
from ...shared.text import did_you_mean
from ..hooks.model_codec import ModelCodec, model_codec
from ..mapping.ids import make_id
from ..state.entities import Place, State
from ..state.result import ExtractResult

Model = TypeVar("Model")
PydanticModel = TypeVar("PydanticModel", bound=BaseModel)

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

    def __init__(
        self,
        state: State,
        result: ExtractResult,
        source: str,
        writer: WriterKind,
        unsaved: dict[str, set[str]],
    ) -> None:
        """`unsaved` holds the ids that count as absent until they are saved again."""
        self._state = state
        self._result = result
        self._writer: WriterKind = writer
        self._session = _Session(state, result, Place(source), unsaved)

    @property
    def result(self) -> ExtractResult:
        """The counts and the changelog's path, once the `with` block has ended."""
        return self._result

    @overload
    def repository(
        self,
        name: str,
        model: type[PydanticModel],
        *,
        id: str | Sequence[str] | Callable[[PydanticModel], Any] = "id",
        **settings: Any,
    ) -> Repository[PydanticModel]: ...

    @overload
    def repository(
        self,
        name: str,
        model: type[dict[Any, Any]] = dict,
        *,
        id: str | Sequence[str] | Callable[[Record], Any] = "id",
        **settings: Any,
    ) -> Repository[Record]: ...

    def repository(
        self, name: str, model: type[Any] = dict, *, id: Any = "id", **settings: Any
    ) -> Repository[Any]:
        """The collection `name`, holding `model`s or plain dicts.

        `id` is a field's name, a list of them, or a function. `settings` are the collection keys
        `types`, `indexes`, `history`, `references`, `max_removed` and `max_entities`.
        """
        if model is not dict and not issubclass(model, BaseModel):
            raise UsageError(f"The model of `{name}` must be a pydantic model or dict, not {model.__name__}.")
        codec = None if model is dict else model_codec(model)
        declared = _settings(self._writer, codec.types if codec else {}, settings)
        with self._session:
            self._state.declare(check_collection_name(name), declared)
        return _Recording(self._session, name, codec, _id_reader(id, codec), Fit(declared))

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

    def __init__(
        self, state: State, result: ExtractResult, place: Place, unsaved: dict[str, set[str]]
    ) -> None:
        self.state = state
        self.collections = result.collections
        self.place = place
        self.unsaved = unsaved
        self.closed = False
        self._lock = threading.Lock()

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
        codec: ModelCodec[Any] | None,
        read_id: Callable[[Any], Any],
        fit: Fit,
    ) -> None:
        self._session = session
        self._name = name
        self._codec = codec
        self._read_id = read_id
        self._fit = fit
        self._entities = session.state.entities(name)
        self._unsaved = session.unsaved.get(name, set())

    def save(self, entity: Model, /) -> None:
        if not isinstance(entity, self._codec.model if self._codec else Mapping):
            expected = self._codec.model.__name__ if self._codec else "dict"
            raise UnstorableError(f"`{self._name}` holds {expected}s, not {type(entity).__name__}s.")
        saved = cast(Any, entity)
        if (entity_id := _as_id(self._read_id(saved))) is None:
            raise UnstorableError(
                f"Can't save to `{self._name}`: the id is missing, blank, a list or a mapping."
            )
        try:
            record: Record = self._codec.dump(saved) if self._codec else dict(saved)
            if not self._codec:
                check(record)
            doc = storable(encode(record))
            if self._fit.needed:
                self._fit.checked(doc)
        except UnstorableError as error:
            raise UnstorableError(f"Can't save `{entity_id}` to `{self._name}`: {error}.") from None
        session = self._session
        with session:
            self._unsaved.discard(entity_id)
            session.collections[self._name]["processed"] += 1
            if (old := self._entities.get(entity_id)) is None or old.doc != doc:
                session.state.put(self._name, entity_id, doc, session.place, _action.get())

    def delete(self, id: Any, /) -> None:
        entity_id = _as_id(id) or ""
        with self._session:
            self._unsaved.discard(entity_id)
            self._session.state.remove(self._name, entity_id, _action.get())

    def get(self, id: Any, /) -> Model | None:
        doc = self._doc(id)
        return None if doc is None else self._load(doc)

    def find(self, /, **equals: Any) -> list[Model]:
        if self._codec:
            readers = [(_field_reader(field, self._codec), value) for field, value in equals.items()]
        else:  # Dates and decimals in a dict come back as text, so they are compared as text.
            readers = [(_field_reader(field, None), value) for field, value in decode(encode(equals)).items()]
        return [entity for entity in self.all() if all(read(entity) == value for read, value in readers)]

    def all(self) -> list[Model]:
        with self._session:
            docs = [self._entities[name].doc for name in sorted(self._entities.keys() - self._unsaved)]
        return [self._load(doc) for doc in docs]

    def __len__(self) -> int:
        with self._session:
            return len(self._entities) - len(self._unsaved)

    def __contains__(self, id: Any, /) -> bool:
        return self._doc(id) is not None

    def _doc(self, id: Any) -> bytes | None:
        entity_id = _as_id(id) or ""
        with self._session:
            entity = None if entity_id in self._unsaved else self._entities.get(entity_id)
        return entity.doc if entity else None

    def _load(self, doc: bytes) -> Model:
        return self._codec.load(doc) if self._codec else decode(doc)


def _as_id(value: Any) -> str | None:
    return make_id(cast(tuple[Any, ...], value) if isinstance(value, tuple) else (value,))


def _id_reader(id: Any, codec: ModelCodec[Any] | None) -> Callable[[Any], Any]:
    if callable(id):
        return id
    readers = [_field_reader(field, codec) for field in ([id] if isinstance(id, str) else id)]
    return readers[0] if len(readers) == 1 else lambda entity: tuple(read(entity) for read in readers)


def _field_reader(field: str, codec: ModelCodec[Any] | None) -> Callable[[Any], Any]:
    """A model's field goes by its name or its alias."""
    if codec is None:
        return lambda record: record.get(field)
    fields = codec.model.model_fields
    name = next(
        (name for name, info in fields.items() if field in (info.alias, info.serialization_alias)), field
    )
    if name not in fields and not hasattr(codec.model, name):
        hint = did_you_mean(field, fields) or f" It has: {', '.join(fields)}."
        raise UsageError(f"{codec.model.__name__} has no field `{field}`.{hint}")
    return lambda entity: getattr(entity, name)


def _settings(writer: WriterKind, types: Types, given: dict[str, Any]) -> Settings:
    known = [name for name in Settings.__struct_fields__ if name != "writer"]
    if unknown := min(given.keys() - set(known), default=None):
        raise UsageError(f"`{unknown}` is no setting of a repository.{did_you_mean(unknown, known)}")
    indexes = [[index] if isinstance(index, str) else index for index in given.get("indexes", [])]
    keys = given | {"writer": writer, "indexes": indexes, "types": types | given.get("types", {})}
    try:
        return check_settings(msgspec.convert(keys, Settings))
    except msgspec.ValidationError as error:
        raise UsageError(f"A repository's settings are wrong: {error}.") from None
