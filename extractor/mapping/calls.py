"""Calling a mapping's hooks, whose exceptions become problems."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...shared.errors import UnstorableError
from ...shared.records.fields import Record, is_mapping
from ..config.expressions import File, Parent
from ..config.schema import Collection
from ..hooks.failures import describe
from ..hooks.load import load_hook
from ..problems import FileError, RecordError
from .rows import DROPPED

if TYPE_CHECKING:
    from ..hooks.model_codec import ModelCodec


class Context(NamedTuple):
    """What a `transform` hook learns about a record's place."""

    path: str
    key: str | None
    parent: Any
    root: Any
    source: str


class MappingHooks:
    def __init__(self, config: Collection, folder: Path) -> None:
        specs = {"parse": config.parse, "transform": config.transform, "model": config.model}
        hooks = {key: load_hook(spec, folder) for key, spec in specs.items() if spec}
        self._targets = {key: hook.target for key, hook in hooks.items()}
        self.fingerprints = [hook.fingerprint for hook in hooks.values()]
        self.model = _model_codec(self._targets["model"]) if config.model else None

    def parse(self, file: File, data: bytes) -> list[Record]:
        try:
            records = list(self._targets["parse"](file.path, data))
        except BaseException as error:
            raise _failure("parse", error) from None
        if not all(map(is_mapping, records)):
            raise FileError(
                "hook", "its `parse` hook gave something other than dicts; yield one dict per record"
            )
        return records

    def transform(self, record: Record, key: str | None, position: int, parent: Parent) -> Any:
        context = Context(parent.file.path, key, parent.value, parent.root, parent.file.source)
        try:
            result = self._targets["transform"](record, context)
        except BaseException as error:
            raise _failure("transform", error) from None
        if result is not None and not is_mapping(result):
            raise FileError(
                "hook", f"its `transform` hook returned a {type(result).__name__}; return a dict or None"
            )
        return DROPPED if result is None else result

    def validate(self, record: Record, *, cells: bool) -> Record:
        assert self.model
        try:
            return self.model.normalise(record, cells=cells)
        except (RecordError, UnstorableError):
            raise
        except BaseException as error:
            cause, detail = describe(error)
            raise RecordError(f"its `model` {cause}", detail=detail) from None


def _failure(hook: str, error: BaseException) -> FileError:
    cause, detail = describe(error)
    return FileError("hook", f"its `{hook}` hook {cause}", detail=detail)


def _model_codec(model: object) -> "ModelCodec":
    from ..hooks.model_codec import ModelCodec

    return ModelCodec(model)
