"""Reading a config file's YAML, and the two keys that commands other than `extract` need."""

from pathlib import Path

from ...shared.errors import UsageError
from ...shared.format.model import Problem
from ...shared.log.address import located
from ...shared.records.fields import Record, is_mapping
from .. import formats
from ..formats.base import Hints, as_written
from ..problems import FileError

# Where the advice for a data file doesn't fit a config.
_CAUSES = {"empty": "is blank", "encoding": "is not UTF-8 text; save it as UTF-8"}


class ConfigKeys:
    """A config file, read but not checked. That is enough to find its log, also when the rest is broken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keys = _read_keys(path)
        self.changelogs = located(as_written(self.keys.get("changelogs")) or "changelogs", path.parent)
        self.name = as_written(self.keys.get("name")) or "default"


def _read_keys(path: Path) -> Record:
    try:
        content = formats.FORMATS["yaml"].read(path.read_bytes(), Hints())
    except OSError as error:
        raise UsageError(
            f"Can't read the config {path}: {error.strerror}. "
            "Name one with --config, or write one with `tagledger init REPO`."
        ) from None
    except FileError as error:
        is_syntax = error.problem.code == "syntax"
        advice = " A glob that starts with `*`, `!` or `{` needs quotes." if is_syntax else ""
        raise UsageError(f"{_described(path, error.problem)}{advice}") from None
    if content.problems:
        repeated = content.problems[0]
        raise UsageError(f"{path}:{repeated.line}: the file repeats the key {repeated.detail}. Keep one.")
    if len(content.documents) != 1 or not is_mapping(keys := content.documents[0]):
        raise UsageError(f"{path}:1: a config is one mapping, with `sources` and `collections`.")
    return keys


def _described(path: Path, problem: Problem) -> str:
    detail = f" ({problem.detail})" if problem.detail else ""
    cause = _CAUSES.get(problem.code, problem.cause)
    return f"{path}:{problem.line or 1}: the file {cause}{detail}."
