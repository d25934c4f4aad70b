"""Parses samples of a revision's files, within limits on their number and size."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from ..config.schema import Collection
from ..formats import detect_format
from ..formats.base import FileContent
from ..problems import FileError
from .file_roles import file_name, is_schema_or_deployment
from .snapshot import Snapshot
from .sniffing import ReadOptions, guess_read_options, options_for_workbook

# One sample ends at this many files, or with the file that reaches this many bytes.
SAMPLE_FILES = 40
SAMPLE_BYTES = 5_000_000
# This limits all samples together. A file that would exceed it is not parsed.
MAX_TOTAL_BYTES = 300_000_000
MAX_FILE_BYTES = int(Collection.model_fields["max_file_mb"].default * 1_000_000)

_TOO_LARGE = FileError("too-large", f"has over {MAX_FILE_BYTES // 1_000_000} MB")


class SampledFile(NamedTuple):
    """A file's parsed content, with the options that it was read with."""

    path: str
    options: ReadOptions
    content: FileContent

    @property
    def document(self) -> Any:
        """The file's value. Several documents in one file, as in a YAML stream, count as a list."""
        documents = [document for document in self.content.documents if document is not None]
        return documents[0] if len(documents) == 1 else documents

    @property
    def is_non_data(self) -> bool:
        """Whether the file is Markdown without front matter, a schema or a deployment manifest."""
        is_prose = self.options.format == "markdown" and self.document.keys() == {"body"}
        return is_prose or any(map(is_schema_or_deployment, self.content.documents))


def choose_sample(paths: Sequence[str]) -> list[str]:
    """Return the paths to sample, in a pseudo-random order that is the same in every run.

    They are chosen by the digests of their names, so two folders with the same names give the same sample,
    and a copy can be recognised.
    """

    def digests(path: str) -> tuple[int, int]:
        return crc32(file_name(path).partition(".")[0].encode()), crc32(path.encode())

    return sorted(paths, key=digests)[:SAMPLE_FILES]


class Sampler:
    """A reader of a snapshot's files that guesses each file's format, parses it once and keeps it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        # This has the error of each file that is too large, or invalid in its extension's format.
        self.unreadable: dict[str, FileError] = {}
        self._cache: dict[str, SampledFile | None] = {}
        self._bytes_left = MAX_TOTAL_BYTES

    def sample(self, paths: Sequence[str]) -> list[SampledFile | None]:
        """Parse a sample of the paths, with results as `parse_all` gives them."""
        chosen: list[str] = []
        bytes_left = SAMPLE_BYTES
        for path, size in self.snapshot.sizes(choose_sample(paths)).items():
            if bytes_left > 0:
                chosen.append(path)
                bytes_left -= size
        return self.parse_all(chosen)

    def parse_all(self, paths: Sequence[str]) -> list[SampledFile | None]:
        """Return each path's parsed file, or None for one that is unreadable, holds no data or is too big."""
        affordable: list[str] = []
        for path, size in self.snapshot.sizes([path for path in paths if path not in self._cache]).items():
            if size > MAX_FILE_BYTES:
                self.unreadable[path] = _TOO_LARGE
            elif size <= self._bytes_left:
                self._bytes_left -= size
                affordable.append(path)
        for path, data in self.snapshot.read(affordable):
            self._cache[path] = self._parse(path, data)
        files = map(self._cache.get, paths)
        return [file if file and file.document and not file.is_non_data else None for file in files]

    def _parse(self, path: str, data: bytes) -> SampledFile | None:
        """Parse a file with the first guess of options that works. Return None if no guess does."""
        for options in guess_read_options(path, data):
            try:
                file = SampledFile(path, options, options.read(data))
                if options.format == "xlsx":
                    corrected = options_for_workbook(options, file.content)
                    if corrected.columns:
                        file = SampledFile(path, corrected, corrected.read(data))
            except FileError as error:
                if options.format == detect_format(path):
                    self.unreadable[path] = error
                continue
            self.unreadable.pop(path, None)
            return file
        return None

    def read_with(
        self, paths: Sequence[str], options: ReadOptions
    ) -> Iterator[tuple[str, FileContent | FileError]]:
        """Yield each path with its content as read with the given options, or with its error.

        Files that were sampled with those options come first. The rest are parsed now and not kept, so that a
        whole collection need not fit in memory.
        """
        uncached: list[str] = []
        for path, size in self.snapshot.sizes(paths).items():
            file = self._cache.get(path)
            if file and file.options == options:
                yield path, file.content
            elif size > MAX_FILE_BYTES:
                yield path, _TOO_LARGE
            else:
                uncached.append(path)
        for path, data in self.snapshot.read(uncached):
            try:
                yield path, options.read(data)
            except FileError as error:
                yield path, error
