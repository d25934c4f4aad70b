"""Which candidates are the repository's data, and why the others are lesser."""

import math
import re
from typing import NamedTuple

from ..globs import Globs
from .candidates import Candidate
from .groups import Group
from .roles import extension, file_name, folder_of, is_in_data_folder, is_namesake
from .shapes import resembles

# A weight's factor for each sign that the owner means these files, and for lying aside.
NAMED = 3
ASIDE = 1 / 30
# People edit a file per entity, and generate the one that has them all.
FILE_PER_ENTITY = 2
# The share of the heaviest's weight that makes main data, and that does for files beside it or with a sign.
MAIN_SHARE = 0.2
SIBLING_SHARE = 0.02
# In a folder of main data, this many entities do, whatever their weight.
FEWEST_IN_A_PART = 10
# A copy has this share of its words in the original.
COPIED = 0.8
SAME_LENGTH = 0.02
# With this many times the words in a record, it is no copy.
RICHER = 3
MOST_MAIN = 20
MOST_LESSER = 8


class Ranked(NamedTuple):
    candidate: Candidate
    # Why it isn't main data. It is empty if it is.
    lesser: str


def ranked(candidates: list[Candidate], repository: str, readme: str) -> list[Ranked]:
    """The main data first."""
    weighed = [(_weight(candidate, repository, readme), candidate) for candidate in candidates]
    weighed.sort(key=lambda pair: -pair[0])
    manifests = {folder_of(each.group.globs[0]) for each in candidates if each.names_its_folder}
    attached = [
        each
        for each in candidates
        if each.whole_files and not each.names_its_folder and folder_of(each.group.globs[0]) in manifests
    ]
    weighed = [pair for pair in weighed if not any(pair[1].group is each.group for each in attached)]
    main: list[Candidate] = []
    lesser = [Ranked(each, "beside the file that names each folder") for each in attached]
    for weight, candidate in weighed:
        if any(_takes_in(other.group, candidate.group) for other in main):
            continue
        if len(main) == MOST_MAIN:
            reason = f"beyond the first {MOST_MAIN}"
        else:
            reason = _why_lesser(candidate, weight / (weighed[0][0] or 1), main, repository) if main else ""
        if reason:
            lesser.append(Ranked(candidate, reason))
        else:
            main.append(candidate)
    return [Ranked(candidate, "") for candidate in main] + lesser[:MOST_LESSER]


def _weight(candidate: Candidate, repository: str, readme: str) -> float:
    """Between the number of its entities and the amount of its text, so that neither decides alone."""
    group = candidate.group
    written = group.place if len(group.paths) > 1 else file_name(group.place)
    in_readme = bool(written and re.search(rf"(?<![\w.-]){re.escape(written)}", readme))
    signs = (*_signs(group, repository), in_readme)
    weight = candidate.entities * math.sqrt(candidate.record_characters) * NAMED ** sum(signs)
    return weight * (ASIDE if group.is_aside else 1) * (FILE_PER_ENTITY if candidate.whole_files else 1)


def _signs(group: Group, repository: str) -> tuple[bool, bool]:
    """Whether it is named after the repository, and whether it lies in a folder for data."""
    name = file_name(group.place.rstrip("/")).partition(".")[0]
    return is_namesake(name, repository), is_in_data_folder(group.place)


def _why_lesser(candidate: Candidate, share: float, main: list[Candidate], repository: str) -> str:
    if candidate.group.is_aside and not main[0].group.is_aside:
        return "among the files of a site, a tool or a build"
    is_beside = any(_signs(candidate.group, repository)) or any(
        _are_siblings(candidate, other) for other in main
    )
    if not is_beside and any(_signs(main[0].group, repository)) and candidate.group is not main[0].group:
        return "apart from the data that has the repository's name or a data folder"
    is_owner = candidate.whole_files and any(candidate.group is other.group for other in main)
    is_part = candidate.entities >= FEWEST_IN_A_PART and any(
        _share_a_folder(candidate, other) for other in main
    )
    if share < (SIBLING_SHARE if is_beside else MAIN_SHARE) and not is_owner and not is_part:
        return "small beside the main data"
    original = next((other for other in main if _is_copy(candidate, other)), None)
    return f"much the same as {original.group.globs[0]}" if original else ""


def _takes_in(group: Group, other: Group) -> bool:
    """Whether its globs take the other's files too, and they fit in."""
    is_taken = group is not other and Globs(group.globs, paths=True).matches(other.paths[0])
    return is_taken and resembles(other.fields, group.fields)


def _are_siblings(one: Candidate, other: Candidate) -> bool:
    """Of one kind, under one top folder."""
    first, second = one.group.paths[0], other.group.paths[0]
    same_top = folder_of(first).partition("/")[0] == folder_of(second).partition("/")[0]
    return same_top and extension(first) == extension(second) != "" and one.whole_files == other.whole_files


def _share_a_folder(one: Candidate, other: Candidate) -> bool:
    """Other than the top one, which holds all sorts."""
    same = folder_of(one.group.paths[0]) == folder_of(other.group.paths[0]) != ""
    return same and not one.place.path and _are_siblings(one, other)


def _is_copy(candidate: Candidate, original: Candidate) -> bool:
    if candidate.group is original.group:
        return False
    # Tables side by side refer to each other, and so share words. Only one of the same length is a copy.
    as_long = math.isclose(candidate.entities, original.entities, rel_tol=SAME_LENGTH)
    if _are_siblings(candidate, original) and not as_long:
        return False
    if not _are_siblings(candidate, original) and original.keys:
        repeated = set(original.keys).intersection(candidate.keys)
        if len(repeated) >= COPIED * len(candidate.keys) > 0:
            return True
    if _words_a_record(candidate) > RICHER * _words_a_record(original):
        return False
    fewer = min(len(candidate.words), len(original.words))
    return len(candidate.words & original.words) >= COPIED * fewer > 0


def _words_a_record(candidate: Candidate) -> float:
    return len(candidate.words) / len(candidate.records)
