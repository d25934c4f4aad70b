"""Which tags to take, and in what order."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...shared.errors import UsageError
from ...shared.lazy import lazy_pattern
from ...shared.text import a_few
from ..globs import Globs
from ..trees import Commit
from .history import History

_NUMBERS = r"[0-9]{4}-[0-9]{2}(?:[-.][0-9]+)*|[0-9]+(?:\.[0-9]+)+|[0-9]+(?:[-_][0-9]+)+(?![0-9.])"
_STAGE = r"[-._]?(?:alpha|beta|rc|pre|preview|dev|snapshot|post)[-._]?[0-9]*|[a-z]"
_VERSION = lazy_pattern(
    rf"(?P<prefix>.*?)(?<![0-9])(?:(?P<numbers>{_NUMBERS})(?P<suffix>[^/@]*)|(?P<number>[0-9]+)(?P<stage>{_STAGE})?)",
    re.IGNORECASE,
)
_ONE_LETTER = lazy_pattern(r"(?:^|(?<=[^A-Za-z0-9]))[A-Za-z][.-]?$")
_USUAL_PREFIX = lazy_pattern(r"(.*[^A-Za-z0-9])?[vV]?")
# OpenSSL's 1.1.1w and tzdata's 2024a follow their release, as .post1 does.
_AFTER_RELEASE = lazy_pattern(r"[a-z]|[-._]?(?:post|p|patch|hotfix|fix)[-._]?[0-9]*")
_RELEASE = lazy_pattern(r"(?:[-._]?(?:final|release|ga|stable|lts))?")
_REBUILD = lazy_pattern(r"[0-9][-_](?:r|rev)?[0-9]+$")
_BARE_NUMBER = lazy_pattern(r"[vV]?[0-9]+")
_MAX_NAME_CHARACTERS = 250

Order = tuple[tuple[int, ...], int, tuple[tuple[int, int, str], ...]]
_BEFORE_ALL: Order = ((), -2, ())


class TagVersion(NamedTuple):
    family: str
    order: Order
    # Its prefix as written, and the digits in its first number.
    style: tuple[str, int]
    # A lone number that may be part of a name, as in `i18n`, `x64` or `20240101`.
    is_doubtful: bool

    @property
    def is_prerelease(self) -> bool:
        return self.order[1] < 0


@lru_cache(20_000)
def parse_version(name: str) -> TagVersion | None:
    parts = _VERSION.fullmatch(name) if len(name) <= _MAX_NAME_CHARACTERS else None
    if not parts:
        return None
    numbers = [int(number) for number in re.findall("[0-9]+", parts["numbers"] or parts["number"])]
    while len(numbers) > 1 and numbers[-1] == 0:
        numbers.pop()
    suffix = (parts["suffix"] or parts["stage"] or "").partition("+")[0].lower()
    stage = 0 if _RELEASE.fullmatch(suffix) else 1 if _AFTER_RELEASE.fullmatch(suffix) else -1
    words = re.findall("[0-9]+|[a-z]+", suffix) if stage else []
    details = tuple((0, int(word), "") if word.isdigit() else (1, 0, word) for word in words)
    is_doubtful = bool(parts["number"]) and (numbers[0] > 999 or not _USUAL_PREFIX.fullmatch(parts["prefix"]))
    return TagVersion(
        _ONE_LETTER.sub("", parts["prefix"]),
        (tuple(numbers), stage, details),
        (parts["prefix"].lower(), len(str(numbers[0]))),
        is_doubtful,
    )


class SeveralFamiliesError(UsageError):
    pass


class Selection(NamedTuple):
    names: list[str]
    # Tags that only a default leaves out, which the run mentions.
    left_out: list[str]


def select(
    names: Sequence[str], globs: Sequence[str], *, prereleases: bool, current: str | None = None
) -> Selection:
    """`current` is the tag where the source stands."""
    wanted = Globs(globs, paths=False)
    versions = {name: parse_version(name) for name in names if wanted.matches(name)}
    candidates = list(versions) if wanted.included else _main_family(versions, current)
    releases = [
        name
        for name in candidates
        if prereleases
        or name in wanted.included
        or not (version := versions[name])
        or not version.is_prerelease
    ]
    # A glob that matches nothing but pre-releases asks for them, unless it only names a family.
    if not releases and any(re.search(r"\*.*[^*]", glob) for glob in wanted.included):
        releases = candidates
    taken = set(releases)
    return Selection(releases, [name for name in versions if name not in taken])


def _main_family(versions: dict[str, TagVersion | None], current: str | None) -> list[str]:
    families: dict[str, list[str]] = {}
    styles = {version.style for version in versions.values() if version and not version.is_doubtful}
    for name, version in versions.items():
        if version and (not styles or _resembles(version, styles)):
            families.setdefault(version.family, []).append(name)
    # One stray `v1.0` must not take a source away from the `release-*` tags that it has followed.
    follows_another = any(current in names for family, names in families.items() if family)
    if len(families) > 1 and ("" not in families or follows_another):
        globs = [f"`{family or 'v'}*`" for family in families]
        raise SeveralFamiliesError(
            f"Its tags form several families: {a_few(globs, 20)}. Choose with `tags` (--tags)."
        )
    return families.get("") or [name for names in families.values() for name in names]


def _resembles(version: TagVersion, styles: set[tuple[str, int]]) -> bool:
    prefix, digits = version.style
    return any((prefix, digits + step) in styles for step in (-1, 0, 1))


def in_order(tags: Iterable[Commit]) -> list[Commit]:
    """By version, then date, then name. A name that is no version follows the highest version before it."""
    by_date = sorted(tags, key=lambda tag: (tag.date, tag.name))
    orders = {tag.name: version.order for tag in by_date if (version := parse_version(tag.name))}
    dates: list[str] = []
    highest = [_BEFORE_ALL]
    for tag in by_date:
        if tag.name in orders:
            dates.append(tag.date)
            highest.append(max(highest[-1], orders[tag.name]))
    return sorted(
        by_date,
        key=lambda tag: (
            orders.get(tag.name) or highest[bisect_right(dates, tag.date)],
            tag.name not in orders,
        ),
    )


def vouched_for(selected: list[Commit], left_out: list[Commit], history: History) -> list[Commit]:
    """Tags whose names leave a doubt that history settles. `selected` are in order, and not empty.

    `1.0-1` is a pre-release unless it descends from `1.0`. A bare `2026031300` is a release if it lies
    on the line of the other releases, after the first of them.
    """
    versions = {tag: version for tag in (*selected, *left_out) if (version := parse_version(tag.name))}
    releases = {(versions[tag].family, versions[tag].order): tag for tag in selected if tag in versions}
    vouched: list[Commit] = []
    for tag in left_out:
        if (version := versions.get(tag)) and _REBUILD.search(tag.name):
            release = releases.get((version.family, (version.order[0], 0, ())))
            vouched += [tag] if release and history.descends(tag.id, release.id) else []
    if bare := [tag for tag in left_out if _BARE_NUMBER.fullmatch(tag.name)]:
        newest = selected[-1].id
        between = history.ancestors(newest) & history.descendants({tag.id for tag in selected})
        on_the_line = between | history.descendants({newest})
        vouched += [
            tag for tag in bare if tag.id in on_the_line or _only_backports_since(tag, selected, history)
        ]
    return vouched


def _only_backports_since(tag: Commit, selected: list[Commit], history: History) -> bool:
    """Whether it descends from the newest release of its day, which has only had patches since."""
    then = next((release for release in reversed(selected) if release.date <= tag.date), selected[-1])
    first, last = parse_version(then.name), parse_version(selected[-1].name)
    same_line = first and last and (*first.order[0], 0)[:2] == (*last.order[0], 0)[:2]
    return bool(same_line) and history.descends(tag.id, then.id)


def newer_than(newest: Commit, others: list[Commit], history: History) -> list[Commit]:
    """Its descendants, and higher versions of its family on other branches."""
    if not others:
        return []
    later, earlier = history.descendants({newest.id}), history.ancestors(newest.id) | {newest.id}
    own = parse_version(newest.name)

    def is_higher(name: str) -> bool:
        version = parse_version(name)
        return bool(
            own
            and version
            and not version.is_doubtful
            and version.family == own.family
            and version.order > own.order
        )

    return [tag for tag in others if tag.id in later or (tag.id not in earlier and is_higher(tag.name))]


def precedes(name: str, other: str) -> bool:
    """Whether both are versions, and the first is the lower."""
    first, second = parse_version(name), parse_version(other)
    return bool(first and second and first.order < second.order)
