"""A hook that fails: wording its exception, and keeping it from ending the process."""

import os
import sysconfig
import traceback
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from pydantic import ValidationError

from ...shared.errors import Interruption, TagledgerError
from ...shared.text import a_few, shortened

_OUR_FOLDERS = tuple(str(Path(__file__).parents[2] / name) for name in ("extractor", "shared"))
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))
_real_exit = os._exit
_guarded: list[int] = []


class LoadError(ValueError):
    """A file that a handler asked for can't be read. Its first argument is fit for the log."""

    def __str__(self) -> str:
        return " ".join(filter(None, self.args))


def describe(error: BaseException) -> tuple[str, str]:
    """`raised KeyError at hooks.py:12`, with the innermost line of the user's own code, and a detail.

    An exception's text can quote any field, so only the detail has it, unless the text is ours.
    A signal is no failure of the hook's, and is raised again.
    """
    if isinstance(error, Interruption | KeyboardInterrupt):
        raise error
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", *_OUR_FOLDERS))
    ]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARY_FOLDERS)]
    innermost = own[-1] if own else frames[0] if frames and not isinstance(error, SyntaxError) else None
    place = f" at {Path(innermost.filename).name}:{innermost.lineno}" if innermost else ""
    said, detail = "", str(error)
    if isinstance(error, LoadError):
        said, detail = error.args
    elif isinstance(error, ValidationError):
        said, detail = invalid_fields(error)
    elif isinstance(error, TagledgerError):
        said, detail = detail, ""
    return f"raised {type(error).__name__}{place}{f': {_one_line(said)}' if said else ''}", _one_line(detail)


def invalid_fields(error: ValidationError) -> tuple[str, str]:
    """pydantic's own messages, and as a detail those that a validator wrote or that quote the input."""
    causes: list[str] = []
    details: list[str] = []
    for item in error.errors(include_url=True):
        standard = (
            "url" in item and not {"error", "tag", "encoding_error", "attribute"} & item.get("ctx", {}).keys()
        )
        # Below the model's own field, a place can be a key from the data.
        causes.append(f"`{item['loc'][0]}`: " if item["loc"] else "")
        causes[-1] += item["msg"] if standard else item["type"]
        if not standard or len(item["loc"]) > 1:
            details.append(f"`{'.'.join(map(str, item['loc']))}`: {item['msg']}")
    return a_few(causes, 3), a_few(details, 3)


def _one_line(text: str) -> str:
    return shortened(" ".join(text.encode(errors="backslashreplace").decode().split()), 300)


@contextmanager
def exits_as_errors() -> Generator[None]:
    """Inside the block, `os._exit` raises in this process. A hook could otherwise end a run with code 0."""
    _guarded.append(pid := os.getpid())
    os._exit = _exit
    try:
        yield
    finally:
        _guarded.remove(pid)
        if not _guarded:
            os._exit = _real_exit


def _exit(status: int) -> NoReturn:
    if os.getpid() in _guarded:
        raise SystemExit(f"os._exit({status})")
    _real_exit(status)
