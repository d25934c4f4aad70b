"""A revision's files as values. A file of the sample is parsed once and kept."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from ..config.schema import Collection
from ..formats import format_of
from ..formats.base import Content
from ..problems import FileError
from .roles import describes_data_or_deployment, file_name
from .snapshot import Snapshot
from .sniffing import Reading, readings, without_false_header

SAMPLE_FILES = 40
SAMPLE_BYTES = 5_000_000
# All samples together. Past it, no further file is looked at.
MOST_SAMPLED_BYTES = 300_000_000
MAX_FILE_BYTES = int(Collection.model_fields["max_file_mb"].default * 1_000_000)

_TOO_LARGE = FileError("too-large", f"has over {MAX_FILE_BYTES // 1_000_000} MB")


class Sampled(NamedTuple):
    path: str
    reading: Reading
    content: Content

    @property
    def document(self) -> Any:
        """A stream of documents counts as their list."""
        documents = [document for document in self.content.documents if document is not None]
        return documents[0] if len(documents) == 1 else documents

    @property
    def is_foreign(self) -> bool:
        """Prose without front matter, a schema or a deployment."""
        is_prose = self.reading.format == "markdown" and self.document.keys() == {"body"}
        return is_prose or any(map(describes_data_or_deployment, self.content.documents))


def drawn(paths: Sequence[str]) -> list[str]:
    """By the names' digests, so that two folders with the same names give the same sample."""

    def lot(path: str) -> tuple[int, int]:
        return crc32(file_name(path).partition(".")[0].encode()), crc32(path.encode())

    return sorted(paths, key=lot)[:SAMPLE_FILES]


class Library:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.unreadable: dict[str, FileError] = {}
        self._sampled: dict[str, Sampled | None] = {}
        self._bytes_left = MOST_SAMPLED_BYTES

    def sample(self, paths: Sequence[str]) -> list[Sampled | None]:
        """None stands for a file that holds no data."""
        chosen: list[str] = []
        room = SAMPLE_BYTES
        for path, size in self.snapshot.sizes(drawn(paths)).items():
            if room > 0:
                chosen.append(path)
                room -= size
        return self.each(chosen)

    def each(self, paths: Sequence[str]) -> list[Sampled | None]:
        affordable: list[str] = []
        for path, size in self.snapshot.sizes([path for path in paths if path not in self._sampled]).items():
            if size > MAX_FILE_BYTES:
                self.unreadable[path] = _TOO_LARGE
            elif size <= self._bytes_left:
                self._bytes_left -= size
                affordable.append(path)
        for path, data in self.snapshot.read(affordable):
            self._sampled[path] = self._parsed(path, data)
        files = map(self._sampled.get, paths)
        return [file if file and file.document and not file.is_foreign else None for file in files]

    def _parsed(self, path: str, data: bytes) -> Sampled | None:
        for reading in readings(path, data):
            try:
                file = Sampled(path, reading, reading.read(data))
                if reading.format == "xlsx" and (bare := without_false_header(reading, file.content)).columns:
                    file = Sampled(path, bare, bare.read(data))
            except FileError as error:
                if reading.format == format_of(path):
                    self.unreadable[path] = error
                continue
            self.unreadable.pop(path, None)
            return file
        return None

    def contents(self, paths: Sequence[str], reading: Reading) -> Iterator[tuple[str, Content | FileError]]:
        """Those that weren't sampled are parsed now, and not kept."""
        others: list[str] = []
        for path, size in self.snapshot.sizes(paths).items():
            if (file := self._sampled.get(path)) and file.reading == reading:
                yield path, file.content
            elif size > MAX_FILE_BYTES:
                yield path, _TOO_LARGE
            else:
                others.append(path)
        for path, data in self.snapshot.read(others):
            try:
                yield path, reading.read(data)
            except FileError as error:
                yield path, error
