"""Which files make one collection, and the globs for them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ...shared.records.fields import is_mapping
from ..globs import Globs
from .library import Library, Sampled, drawn
from .roles import extension, file_name, folder_of, is_aside, is_variant, may_be_data
from .shapes import Fields, are_alike, holds_many, resembles, signature, usual_fields
from .sniffing import Reading

# So many folders with a file of one name are entities, and so many alike files in the top folder.
FEWEST_ENTITIES = 3
# More folders than this side by side are named by the data, and fewer by their purpose.
MOST_PURPOSE_FOLDERS = 8
# Fewer lists than this are each a collection, unless their names differ only in numbers.
FEWEST_PARTS = 4
# The top folder holds all sorts, so it takes more files there to make a collection.
FEWEST_TOP_FILES = 10
MOST_SINGLE_FILES = 60
MOST_GROUPS = 200

_FIELD_NAME = re.compile(r"[a-z_][\w-]*")


@dataclass
class Group:
    globs: list[str]
    paths: list[str]
    sample: list[Sampled]

    @cached_property
    def reading(self) -> Reading:
        return Counter(file.reading for file in self.sample).most_common(1)[0][0]

    @cached_property
    def fields(self) -> Fields:
        return usual_fields([fields_of(file) for file in self.sample])

    @property
    def place(self) -> str:
        """The start of its paths that no wildcard stands for."""
        return self.paths[0] if len(self.paths) == 1 else "/".join([*_shared_folders(self.paths), ""])

    @property
    def is_aside(self) -> bool:
        return sum(map(is_aside, self.paths[:1000])) * 2 > len(self.paths[:1000])


def fields_of(file: Sampled) -> Fields:
    """An XML file's root says little, so its children count. Columns without names must match in number."""
    if file.reading.columns:
        return Fields(["\t".join(file.reading.columns)])
    is_wrapped = file.reading.format == "xml" or is_under_its_name(file)
    return signature(next(iter(file.document.values())) if is_wrapped else file.document)


def is_under_its_name(file: Sampled) -> bool:
    """One record under one key, which is no field's name: `{"New Zealand": {...}}`."""
    if not is_mapping(file.document) or len(file.document) != 1 or file.reading.format == "xml":
        return False
    ((key, value),) = file.document.items()
    return is_mapping(value) and (not _FIELD_NAME.fullmatch(key) or key in file_name(file.path))


def groups(library: Library) -> list[Group]:
    paths = [path for path in library.snapshot.blobs if may_be_data(path)]
    found = [group for same in _folders_per_entity(paths) if (group := _together(same, library))]
    taken = {path for group in found for path in group.paths}
    rest = partitioned(
        lambda path: (path.count("/"), extension(path), is_variant(path)),
        (path for path in paths if path not in taken),
    )
    parts = [part for same in rest for part in _by_purpose(same)]
    parts = sorted(parts, key=lambda part: (is_aside(part[0]), -len(part)))[:MOST_GROUPS]
    library.snapshot.sizes([path for part in parts for path in drawn(part)])
    return _joined(found + [group for part in parts for group in _divided(part, library)])


def partitioned(key: Callable[[str], Hashable], paths: Iterable[str]) -> list[list[str]]:
    found: defaultdict[Hashable, list[str]] = defaultdict(list)
    for path in paths:
        found[key(path)].append(path)
    return [*found.values()]


def _folders_per_entity(paths: list[str]) -> Iterator[list[str]]:
    """Files of one name, which most of the folders around them have."""
    folders = {folder_of(path) for path in paths}
    namesakes = partitioned(lambda path: (path.count("/"), file_name(path)), paths)
    commonest = sorted(namesakes, key=len, reverse=True)[:MOST_SINGLE_FILES]
    for same in (part for paths in commonest for part in _by_top_folder(paths)):
        if len(same) >= FEWEST_ENTITIES:
            start, depth = "/".join([*_shared_folders(same), ""]), same[0].count("/") - 1
            around = sum(folder.startswith(start) and folder.count("/") == depth for folder in folders)
            if len(same) * 2 > around:
                yield same


def _by_top_folder(paths: list[str]) -> list[list[str]]:
    """Unless the top folders are the entities."""
    tops = partitioned(lambda path: path.partition("/")[0], paths)
    return tops if len(tops) <= MOST_PURPOSE_FOLDERS and paths[0].count("/") > 1 else [paths]


def _subfolders(paths: list[str]) -> list[list[str]]:
    level = len(_shared_folders(paths))
    return partitioned(lambda path: tuple(path.split("/")[:-1][level : level + 1]), paths)


def _by_purpose(paths: list[str]) -> list[list[str]]:
    parts = _subfolders(paths)
    # Among many folders, one that has most of the files is no entity's.
    if len(parts) > 1 and (len(parts) <= MOST_PURPOSE_FOLDERS or max(map(len, parts)) * 2 > len(paths)):
        return [inner for part in parts for inner in _by_purpose(part)]
    return [paths]


def _divided(paths: list[str], library: Library) -> list[Group]:
    if group := _together(paths, library):
        return [group]
    if not any(library.sample(paths)):
        return []
    if len(parts := _subfolders(paths)) == 1:
        # Such as a.geo.json and a.topo.json.
        parts = partitioned(lambda path: file_name(path).partition(".")[2], paths)
    if 1 < len(parts) < len(paths):
        largest = sorted(parts, key=len, reverse=True)[:MOST_PURPOSE_FOLDERS]
        return [group for part in largest for group in _divided(part, library)]
    sample = library.sample(paths)
    found = [file for file in sample if file]
    if "/" in paths[0] and len(found) * 2 > len(sample) and _are_loose_records(paths, found):
        return [Group([glob_of(paths)], paths, found)]
    singles = library.each(paths) if len(paths) <= MOST_SINGLE_FILES else sample
    return [Group([escaped(file.path)], [file.path], [file]) for file in singles if file]


def _are_loose_records(paths: list[str], sample: list[Sampled]) -> bool:
    """Their fields vary, yet they have some in common, or are too many to be a collection each."""
    have_a_core = len(paths) >= FEWEST_TOP_FILES and bool(usual_fields([*map(fields_of, sample)]))
    return len(paths) > MOST_SINGLE_FILES or (have_a_core and all(map(_is_one_record, sample)))


def _together(paths: list[str], library: Library) -> Group | None:
    if len(paths) < (2 if "/" in paths[0] else FEWEST_ENTITIES):
        return None
    drawn_files = library.sample(paths)
    sample = [file for file in drawn_files if file]
    if not are_alike([fields_of(file) if file else () for file in drawn_files]):
        return None
    is_series = len({re.sub(r"\d+", "", path) for path in paths}) == 1
    fewest = FEWEST_PARTS if "/" in paths[0] else FEWEST_TOP_FILES
    if len(paths) < fewest and not is_series and not all(map(_is_one_record, sample)):
        return None
    return Group([glob_of(paths)], paths, sample)


def _is_one_record(file: Sampled) -> bool:
    return is_mapping(file.document) and not holds_many(file.document)


def _joined(found: list[Group]) -> list[Group]:
    """Many folders of one shape are one collection."""
    joined: list[Group] = []
    for group in sorted(found, key=lambda group: -len(group.paths)):
        if home := next((other for other in joined if _belong_together(other, group)), None):
            home.globs += group.globs
            home.paths = home.paths + group.paths
            home.sample += group.sample
        else:
            joined.append(group)
    return joined


def _belong_together(larger: Group, other: Group) -> bool:
    if larger.reading != other.reading or larger.is_aside != other.is_aside or "/" not in other.paths[0]:
        return False
    if not (resembles(larger.fields, other.fields) and resembles(other.fields, larger.fields)):
        return False
    if not all(map(_is_one_record, (larger.sample[0], other.sample[0]))):
        # Lists are parts of one only where the data names their folders, as by year.
        folders = folder_of(larger.globs[0])
        return "*" in folders and Globs([f"{folders}/*"], paths=True).matches(other.paths[0])
    if larger.paths[0].partition("/")[0] == other.paths[0].partition("/")[0]:
        return True
    # Elsewhere, the same names again are a copy.
    tails = {_own_name(larger, path) for path in larger.paths}
    return sum(_own_name(other, path) in tails for path in other.paths) * 2 < len(other.paths)


def _own_name(group: Group, path: str) -> str:
    is_folder_per_entity = len(group.paths) > 1 and file_name(group.paths[0]) == file_name(group.paths[1])
    return file_name(folder_of(path) if is_folder_per_entity else path)


def _shared_folders(paths: list[str]) -> list[str]:
    levels = zip(*(folder.split("/") for folder in {folder_of(path) for path in paths}), strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels) if names[0]]


def escaped(path: str) -> str:
    return re.sub(r"([*?\[\]{}\\]|^!)", r"\\\1", path)


def glob_of(paths: list[str]) -> str:
    """They share an extension."""
    names = set(map(file_name, paths))
    endings = {name.partition(".")[2] for name in names}
    ending = endings.pop() if len(endings) == 1 else extension(paths[0])
    is_fixed = len(names) == 1 < len(paths)
    name = escaped(names.pop()) if is_fixed else f"*.{escaped(ending)}" if ending else "*"
    if len({path.count("/") for path in paths}) > 1:
        return "/".join([*map(escaped, _shared_folders(paths)), "**", name])
    levels = (set(level) for level in zip(*(path.split("/")[:-1] for path in paths), strict=True))
    return "/".join([*(escaped(level.pop()) if len(level) == 1 else "*" for level in levels), name])
