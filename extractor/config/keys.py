"""Reading a config file's YAML, and the two keys that commands other than `extract` need."""

from pathlib import Path

from ...shared.errors import UsageError
from ...shared.records.fields import Record, is_mapping
from .. import formats
from ..formats.base import Hints, as_written
from ..problems import FileError


class ConfigKeys:
    """A config file, read but not checked. That is enough to find its log, also when the rest is broken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keys = _read_keys(path)
        folder = Path(as_written(self.keys.get("changelogs")) or "changelogs")
        self.changelogs = path.parent / folder.expanduser()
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
        advice = (
            "Mend it; a glob that starts with `*`, `!` or `{` needs quotes."
            if error.problem.code == "syntax"
            else "Mend it."
        )
        raise UsageError(
            f"{path}:{error.problem.line or 1}: the file {str(error).partition(';')[0]}. {advice}"
        ) from None
    if content.problems:
        repeated = content.problems[0]
        raise UsageError(f"{path}:{repeated.line}: the file {repeated.cause.partition(';')[0]}. Keep one.")
    if len(content.documents) != 1 or not is_mapping(keys := content.documents[0]):
        raise UsageError(f"{path}:1: a config is one mapping, with `sources` and `collections`.")
    return keys
