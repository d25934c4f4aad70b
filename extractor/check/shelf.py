"""A check's part of the cache: a scratch folder, and the logs of the revisions that it compared with."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...shared.errors import OperationError, TagledgerError
from ...shared.log.chain import Log
from ...shared.log.folder import Folder

_MOST_BASELINES = 8
_ABANDONED_SECONDS = 86_400


@contextmanager
def scratch_folder(cache: Path) -> Generator[Path]:
    try:
        # CI keeps its cache inside the checkout, where it would count as new files.
        for folder in (cache / "check", cache / "git"):
            folder.mkdir(parents=True, exist_ok=True)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")
        scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=cache / "check"))
    except OSError as error:
        raise OperationError(
            f"Can't use the cache {cache}: {error.strerror}. Make room there, or name another with --cache."
        ) from None
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):  # Another check is at it.
            _tidy(cache / "check")


def _tidy(shelf: Path) -> None:
    baselines = sorted(shelf.glob("log-*"), key=os.path.getmtime)
    killed = [
        path for path in shelf.glob("scratch-*") if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
    ]
    for path in (*baselines[:-_MOST_BASELINES], *killed):
        shutil.rmtree(path, ignore_errors=True)


def kept_log(scratch: Path, key: str, record: Callable[[Folder], object]) -> Log:
    """The log that `record` writes. It is kept, so the key must cover all that it depends on."""
    kept = scratch.with_name(f"log-{key}")
    with suppress(TagledgerError, OSError):
        if (log := Log(kept)).head:
            log.verify()
            os.utime(kept)
            return log
    shutil.rmtree(kept, ignore_errors=True)
    record(Folder(fresh := Path(tempfile.mkdtemp(dir=scratch))))
    with suppress(OSError):  # Another check has just made the same.
        fresh.rename(kept)
    return Log(kept)
