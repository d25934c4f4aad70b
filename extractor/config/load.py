"""Getting a Config from a file or from a one-off's options, with errors that give the line."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ...shared.errors import UsageError
from ...shared.log.storage import StrPath
from ...shared.records.fields import Record
from ...shared.text import did_you_mean, without_credentials
from .keys import ConfigKeys
from .schema import DEFAULT_CONFIG, Collection, Config, IndexKeys, KeyedError, Source, SourceDefaults


def load_config(path: StrPath = DEFAULT_CONFIG) -> Config:
    """Read and check a config file."""
    return checked_config(ConfigKeys(Path(path)))


def as_config(config: Config | StrPath) -> Config:
    return config if isinstance(config, Config) else load_config(config)


def checked_config(file: ConfigKeys) -> Config:
    path = file.path
    try:
        return Config.model_validate(file.keys).located_in(path.parent, path)
    except ValidationError as error:
        raise mistake_at(path, *_first_mistake(error)) from None


def mistake_at(file: Path | None, keys: Sequence[str | int], message: str) -> UsageError:
    line = f"{file}:{_line(file.read_bytes(), keys)}: " if file else ""
    return UsageError(f"{line}{_dotted(keys)}{message}")


def config_from(keys: Record, folder: StrPath = ".") -> Config:
    """Check a config given as a dict. Paths and hooks are relative to `folder`."""
    try:
        return Config.model_validate(keys).located_in(Path(folder))
    except ValidationError as error:
        raise mistake_at(None, *_first_mistake(error)) from None


def source_name(url: str) -> str:
    location = without_credentials(url) if ":" in url else str(Path(url).expanduser().absolute().resolve())
    last = re.split(r"[/:]", re.sub(r"(/?\.git|\.bundle)$", "", location.rstrip("/")))[-1]
    return safe_name(last) or "source"


def safe_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:48]


def collection_name(glob: str) -> str:
    """The last plain part of the glob: `db.json` -> db, `data/books/*.yaml` -> books."""
    path = PurePosixPath(glob)
    plain = [part for part in (*path.parent.parts, path.stem) if not re.search(r"[*?\[{]", part)]
    return (safe_name(plain[-1]) if plain else "") or "records"


def one_off_config(repository: str, name: str | None, source: Record, mapping: Record) -> Config:
    """The config that `extract REPO` stands for. Keys without a value are left out."""
    source, mapping = ({key: value for key, value in keys.items() if value} for keys in (source, mapping))
    if files := mapping.get("files"):
        collections = {name or collection_name(files[0]): mapping}
    elif name or mapping.keys() - {"history"}:
        raise UsageError("--collection, --id and --records describe files. Name the files with --files GLOB.")
    else:
        builtins = ["repositories", "tags"] if source.get("follow", "tags") == "tags" else ["repositories"]
        collections = {builtin: mapping | {"builtin": builtin} for builtin in builtins}
    sources = {source_name(repository): source | {"url": repository}}
    return config_from({"sources": sources, "collections": collections})


def _dotted(keys: Sequence[str | int]) -> str:
    named = [key for key in keys if isinstance(key, str)]
    return f"{'.'.join(named)}: " if named else ""


def _first_mistake(error: ValidationError) -> tuple[Sequence[str | int], str]:
    """An unknown key comes first, since it often explains a missing one."""
    mistake = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    keys = [key for key in mistake["loc"] if not re.search(r"\[|^(int|str)$", str(key))]
    cause = mistake.get("ctx", {}).get("error")
    inner = cause.args[0] if isinstance(cause, ValueError) and cause.args else None
    if isinstance(inner, KeyedError):
        keys += inner.keys
    return keys, str(cause) if cause else _message(mistake, keys)


def _message(mistake: ErrorDetails, keys: Sequence[str | int]) -> str:
    if mistake["type"] == "missing":
        return "This key is required. Add it."
    if mistake["type"] == "extra_forbidden":
        levels: dict[object, type[BaseModel]] = {"sources": Source, "defaults": SourceDefaults}
        model = Config if len(keys) == 1 else levels.get(keys[0], Collection)
        model = IndexKeys if model is Collection and len(keys) > 3 else model
        known = [info.alias or name for name, info in model.model_fields.items()]
        return f"Unknown key.{did_you_mean(str(keys[-1]), known, 2) or ' The keys here: ' + ', '.join(known)}"
    if mistake["type"] == "string_type" and mistake["input"] is None:
        return "A value is missing. One that starts with `!` or `#` needs quotes."
    expected = re.sub(r" or instance of \w+", "", mistake["msg"]).replace("Input should", "It should")
    choices = re.findall(r"'(\w+)'", expected) if mistake["type"] == "literal_error" else []
    return f"{expected}.{did_you_mean(str(mistake['input']), choices, 1)}"


def _line(data: bytes, keys: Sequence[str | int]) -> int:
    """The line of the deepest of these keys that the file has."""
    reader: Any = YAML()
    try:
        node = reader.compose(data)
    except YAMLError:  # Our own reader takes some files that this one doesn't.
        return 1
    line = 0
    for key in keys:
        children: list[Any] = node.value if node.id == "mapping" else []
        for key_node, value_node in children:
            if key_node.value == key:
                node, line = value_node, key_node.start_mark.line
                break
        else:
            break
    return line + 1
