"""`init`: looking at a repository's newest revision for data files, their records and a unique id."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from ...shared.errors import UsageError
from ...shared.log.storage import StrPath
from ...shared.records.fields import Record, is_list, is_mapping
from .. import formats
from ..config.expressions import File, as_expression
from ..config.load import collection_name, one_off_config, source_name
from ..config.schema import Collection
from ..formats.base import Content, Hints, as_written
from ..git.tags import SeveralFamiliesError
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed
from ..problems import FileError
from ..run.extract import default_cache
from ..run.source import SourceJob
from ..trees import LINK, Commit

MAX_COLLECTIONS = 12
_MOST_FILES = 5000
_MOST_BYTES = 100_000_000
_NOT_DATA = re.compile(
    r"(^|/)(\.|(node_modules|vendor|tests?|__tests__|fixtures|examples?)/)"
    r"|(^|/)(package(-lock)?|composer|bower|[jt]sconfig[\w.]*|pyproject|cargo|mkdocs|renovate|pnpm-lock|datapackage"
    r"|docker-compose|readme|changelog|changes|history|contributing|license|security|code_of_conduct)\.\w+$",
    re.IGNORECASE,
)
_ID_NAMES = ("id", "_id", "uuid", "key", "slug", "sku", "isbn", "code", "name")

_Read = Content | FileError


@dataclass
class Suggested:
    name: str
    keys: Record
    entities: int
    problems: int
    fields: list[str]


@dataclass
class Suggestion:
    source: str
    url: str
    follow: str
    revision: str
    collections: list[Suggested]
    notes: list[str]


def suggest(repository: str, cache: StrPath | None = None) -> Suggestion:
    notes: list[str] = []
    job, follow, revision, files = _newest_files(repository, Path(cache or default_cache()).absolute(), notes)
    found = [best for glob, group in _groups(files).items() if (best := _best_mapping(glob, group))]
    found = [item for item in found if item.entities > 1] or found
    unreadable = [f"{path} {read}" for path, read in files.items() if isinstance(read, FileError)]
    if not found:
        formats_known = f"The formats are {', '.join(formats.FORMATS)}; for others, write a `parse` hook"
        raise UsageError(
            f"{job.mirror.remote.shown} has no data file that can be read at {revision}. "
            f"{(unreadable or [formats_known])[0]}."
        )
    notes += [f"Passed over: {cause}." for cause in unreadable[:5]]
    found = sorted(found, key=lambda item: -item.entities)[:MAX_COLLECTIONS]
    taken: set[str] = set()
    for item in found:
        while item.name.lower() in taken:
            item.name += f"_{len(taken) + 1}"
        taken.add(item.name.lower())
    return Suggestion(job.name, job.mirror.remote.shown, follow, revision, found, notes)


def _newest_files(
    repository: str, cache: Path, notes: list[str]
) -> tuple[SourceJob, str, str, dict[str, _Read]]:
    def newest(follow: str) -> tuple[SourceJob, Commit]:
        config = one_off_config(repository, None, {"follow": follow}, {})
        job = SourceJob(source_name(repository), config, [], None, cache)
        job.look()
        return job, job.fetching(lambda: job.route(None, {})).newest

    try:
        follow, (job, commit) = "tags", newest("tags")
    except UsageError as error:
        if isinstance(error, SeveralFamiliesError):
            notes.append(f"The config follows commits. {error}")
        follow, (job, commit) = "commits", newest("head")
    tree = job.mirror.differences([commit.tree])[0]
    wanted = [
        (path, blob) for path, blob in tree.items() if formats.format_of(path) and not _NOT_DATA.search(path)
    ]
    blobs = {path: blob for path, blob in wanted[:_MOST_FILES] if blob and blob != LINK}
    sizes = job.mirror.fetch(list(set(blobs.values())))
    budget = _MOST_BYTES
    paths = [
        path
        for path in sorted(blobs, key=lambda path: sizes[blobs[path]])
        if (budget := budget - sizes[blobs[path]]) >= 0
    ]
    with job.mirror.contents() as objects:
        contents = objects.read([blobs[path] for path in paths])
        return (
            job,
            follow,
            commit.name,
            {path: _read(path, data) for path, data in sorted(zip(paths, contents, strict=True))},
        )


def _groups(files: dict[str, _Read]) -> dict[str, dict[str, _Read]]:
    """Glob -> its files. Files of one format under one top folder go together, if they look alike."""
    by_place: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for path in files:
        by_place[path.partition("/")[0] if "/" in path else "", formats.format_of(path)].append(path)
    groups: dict[str, dict[str, _Read]] = {}
    for paths in by_place.values():
        shapes = {_shape(_documents(files[path])) for path in paths[:20]}
        if len(paths) > 20 or (len(paths) > 1 and len(shapes) <= (len(paths) + 1) // 2):
            groups[_glob(paths)] = {path: files[path] for path in paths}
        else:
            groups |= {_escaped(path): {path: files[path]} for path in paths}
    return groups


def _escaped(path: str) -> str:
    return re.sub(r"([*?\[\]{}\\]|^!)", r"\\\1", path)


def _glob(paths: list[str]) -> str:
    folders = {PurePosixPath(path).parent.parts for path in paths}
    shared = [
        parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))
    ]
    extensions = sorted({path.rpartition(".")[2].lower() for path in paths})
    name = f"*.{extensions[0]}" if len(extensions) == 1 else f"*.{{{','.join(extensions)}}}"
    return "/".join([*map(_escaped, shared), *(["**"] if len(folders) > 1 else []), name])


def _read(path: str, data: bytes) -> _Read:
    try:
        return formats.format_for(path).read(data, Hints(keep_spelling=True))
    except FileError as error:
        return error


def _documents(read: _Read) -> list[Any]:
    return read.documents if isinstance(read, Content) else []


def _shape(documents: list[Any]) -> object:
    """Enough of a file's structure to tell whether another holds the same kind of record."""
    value = documents[0] if documents else None
    if is_list(value):
        return "list", _shape(value)
    if is_mapping(value) and value:
        return _shape(list(value.values())) if _is_keyed(value) else next(iter(value))
    return None


def _is_keyed(value: Record) -> bool:
    return len(value) > 1 and all(map(is_mapping, value.values()))


def _places(value: Any, path: str = "") -> Iterator[tuple[str, bool, list[Record]]]:
    """Where records could be: the JMESPath, whether they are keyed, and the records."""
    if is_list(value) and value and all(map(is_mapping, value)):
        yield path, False, value
    elif is_mapping(value):
        if _is_keyed(value):
            yield path, True, list(value.values())
        for key, item in value.items() if path.count(".") < 2 and len(value) <= 30 else ():
            yield from _places(
                item, f"{path}.{key if key.isidentifier() and key.isascii() else json.dumps(key)}".lstrip(".")
            )


def _best_mapping(glob: str, files: dict[str, _Read]) -> Suggested | None:
    documents = [document for read in files.values() for document in _documents(read)]
    places: defaultdict[tuple[str, bool], list[Record]] = defaultdict(list)
    files_with: Counter[tuple[str, bool]] = Counter()
    for document in documents:
        for path, keyed, records in _places(document):
            places[path, keyed] += records
            files_with[path, keyed] += 1
    whole = [document for document in documents if is_mapping(document)]
    if all(set(document) <= {"body"} for document in whole) and not places:
        return None
    common = [place for place in places if files_with[place] * 2 > len(documents)]
    # Many files that each name themselves are one record each, whatever lists they hold.
    named_files = len(whole) > 1 and any(
        ids[0].lower() in (*_ID_NAMES, "title") for ids in _unique_fields(whole)[:1]
    )
    best = max(common, key=lambda place: (not place[0], len(places[place])), default=None)
    if best and not named_files:
        path, keyed = best
        records = places[best]
        options = [["$key"], ["$stem", "$key"], ["$path", "$key"]] if keyed else _unique_fields(records)
        options += [["$path", field] for field in _by_likelihood(records)[:3] if not keyed and len(files) > 1]
    elif len(files) == 1 and len(whole) == 1:
        path, records, options = "", [{"value": None}], [["$key"]]
    else:
        path, records, options = "", whole, [*_unique_fields(whole)[: int(named_files)], ["$stem"], ["$path"]]
    tried: list[Suggested] = []
    for ids in options[:6] or [[field] for field in _by_likelihood(records)[:3]]:
        tried.append(_try(glob, path, ids, files, records))
        if not tried[-1].problems:
            break
    return min((item for item in tried if item.entities), key=lambda item: item.problems, default=None)


def _by_likelihood(records: list[Record]) -> list[str]:
    def rank(field: str) -> tuple[int, int]:
        name = field.lower()
        named = (
            _ID_NAMES.index(name)
            if name in _ID_NAMES
            else 7
            if re.search(r"(\b|_)(id|code|iso\d*)\b", name)
            else 20
        )
        return named, -len({as_written(record.get(field)) for record in records[:5000]})

    fields = dict.fromkeys(
        field for record in records[:100] for field, value in record.items() if as_written(value)
    )
    return sorted((field for field in fields if field != "body"), key=rank)


def _unique_fields(records: list[Record]) -> list[list[str]]:
    """Fields, then pairs of them, that tell different records apart."""
    distinct = list({repr(record): record for record in records}.values())
    fields = _by_likelihood(distinct)
    columns = {
        field: [(as_written(record.get(field)) or "").strip() for record in distinct] for field in fields[:60]
    }
    full = [field for field, column in columns.items() if all(column)]
    options = [(field,) for field in full] + list(combinations(full[:8], 2))
    return [
        list(ids)
        for ids in options
        if len(set(zip(*(columns[field] for field in ids), strict=True))) == len(distinct)
    ]


def _try(glob: str, records: str, ids: list[str], files: dict[str, _Read], sample: list[Record]) -> Suggested:
    """Run the real mapping, so that what is suggested is known to work."""
    parts = [name if name in ("$key", "$stem", "$path") else as_expression(name) for name in ids]
    keys: Record = {
        "files": glob,
        **({"records": records} if records else {}),
        "id": parts[0] if len(parts) == 1 else parts,
    }
    name = collection_name(glob.replace("\\", "")).lstrip("_")
    mapper = Mapper(name, Collection.model_validate(keys), Path())
    parsed = [
        mapper.from_content(File("", "", path), read)
        if isinstance(read, Content)
        else Parsed(problems=[read.problem])
        for path, read in files.items()
    ]
    entities = len({entity_id for file in parsed for entity_id in file.records})
    problems = sum(found.severity == "error" for file in parsed for found in file.problems)
    problems += sum(len(file.records) for file in parsed) - entities
    return Suggested(
        name,
        keys,
        entities,
        problems,
        list(dict.fromkeys(field for record in sample[:100] for field in record)),
    )
