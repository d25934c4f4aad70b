"""What a file is for, going by the conventions for names that most projects share."""

import re
from functools import lru_cache

from ...shared.records.fields import is_mapping

_CODE_AND_MEDIA = frozenset(
    """7z a adoc ai apk asm avif awk bat bazel bib bin bmp bz2 bzl c cc cjs class clj cmake cmd cpp cs csproj
    css cxx dart db dbf diff dll doc docx ejs el eot eps erb erl ex exe exs gemspec gif go gradle groovy gz h
    hbs hpp hs htm html icns ico in ipynb j2 jar java jinja jl jpeg jpg js jsx kt kts less liquid lock log lua
    m4 map mjs mk mo mod mov mp3 mp4 mustache nix njk o ogg otf parquet patch pdf pem php pl pm png po pot
    pptx props proto ps1 psd py pyc pyi r rake rb rmd rs rst sass scala scss sh shp shx sln so sql sqlite sum
    svelte svg swift tar tex tf tgz tif tiff tmpl tpl ts tsx ttf vue wasm wav webm webp woff woff2 xsd xsl
    xslt xz zip zst""".split()  # noqa: SIM905
)
_NO_DATA_FOLDER = re.compile(
    r"\..*|_*(node_modules|bower_components|vendor|third[-_]?party|(unit|e2e)?[-_]?tests?([-_].*)?"
    r"|.*[-_]tests?|testdata|testing|spec|fixtures?|mocks?|snapshots?|examples?|samples?|templates?|schemas?"
    r"|regressions?([-_].*)?|layouts|includes|ci)_*",
    re.IGNORECASE,
)
_SIDE_FOLDER = re.compile(
    r"_*(docs?|documentation|site|website|www|web|public|static|assets|themes?|(?<=_)posts|blog|news"
    r"|scripts?|tools?|utils?|bin|misc|contrib|config|benchmarks?|demos?|dist|build|out|output|gen|generated"
    r"|other|cache|tmp|temp|locales?|i18n|l10n|translations?|changelogs?|changes)"
    r"|(.*[-_ ])?(archived?|old|legacy|deprecated|backups?)([-_ ].*)?",
    re.IGNORECASE,
)
_VARIANT = re.compile(r"(?i)[-_.](min|minified|generated|old|bak|backup|deprecated)(?=\.\w+$)")
_PAPERWORK = (
    r"(readme|licen[cs]e|unlicense|copying|copyright|notice|changelog|changes|history|news|release[-_]notes"
    r"|contributing|contributors|authors|maintainers|owners|codeowners|credits|thanks|security|citation|todo"
    r"|owners_aliases|security_contacts"
    r"|code[-_]of[-_]conduct|funding|version|install|cname|_index)([-_.][a-z]{2}([-_][a-z]{2})?)?"
    r"(\.(md|txt|cff))?"
)
_TOOL_CONFIG = (
    r"(package|package-lock|npm-shrinkwrap|composer|bower|deno|lerna|nx|turbo|biome|renovate|[jt]sconfig.*"
    r"|.*[-.]lock|pnpm-workspace|pyproject|cargo|rustfmt|ruff|tox|setup|pytest|mypy|pom|build|phpunit|phpcs"
    r"|gradle|pubspec|mkdocs|book|hugo|netlify|vercel|wrangler|_?config|.*\.config|codecov|crowdin|appveyor"
    r"|azure-pipelines|action|(docker-)?compose|taskfile|environment|datapackage|codemeta|sitemap|cspell"
    r"|lefthook|bunfig|lychee|browserconfig|release-please-config)"
    r"\.(json[5c]?|ya?ml|toml|xml|ini|cfg|properties)"
    r"|(.*[-_])?(requirements|constraints)([-_].*)?\.txt|(robots|cmakelists|runtime)\.txt"
    r"|(make|docker|rake|gem|pip|proc|just|jenkins|vagrant|brew)file|gradlew|configure|_redirects|_headers"
)
_MODEL = re.compile(
    r"(?i)(.*[-_.])?(schema|template)\.\w+|_*(schema|example|sample|template|test)([-_.].*)?|.*\.example\.\w+"
)
_BLANK_FORM = re.compile(r"_.*|(TEMPLATE|EXAMPLE|SAMPLE).*|.*\.(example|template)\.\w+")
_PLACEHOLDER = re.compile(r"(?i)\s*|<.*>|\{\{.*|.*\b(todo|tbd|xxx+|example|your)\b.{0,40}")
_HOUSEKEEPING = re.compile(rf"(?i)\..*|{_PAPERWORK}|{_TOOL_CONFIG}")
# Its own kinds. Those of other groups can be an index's entries.
_KUBERNETES_API = re.compile(r"(\w+/|.*\.k8s\.io/)?v\d\w*")
_LISTING = re.compile(r"(?i)_*(index|all|manifest|meta|metadata|summary|defaults?)\.\w+")
_COMMON_WORDS = frozenset(("data", "json", "yaml", "list", "open", "repo", "awesome", "database"))
_DATA_FOLDERS = frozenset(("data", "db", "database", "dataset", "datasets"))
_SHORTEST_TELLING_WORD = 4


def extension(path: str) -> str:
    _, dot, last = file_name(path).rpartition(".")
    return last.lower() if dot else ""


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def may_be_data(path: str) -> bool:
    return not (
        extension(path) in _CODE_AND_MEDIA
        or holds_no_data(folder_of(path))
        or is_model(path)
        or _HOUSEKEEPING.fullmatch(file_name(path))
    )


@lru_cache(1024)
def holds_no_data(folder: str) -> bool:
    return any(map(_NO_DATA_FOLDER.fullmatch, folder.split("/")))


def is_model(path: str) -> bool:
    """A template, an example or a schema. It may well look like the data beside it."""
    return bool(_MODEL.fullmatch(file_name(path)))


def may_be_listing(path: str) -> bool:
    """Named like a file about the others in its folder."""
    return bool(_LISTING.fullmatch(file_name(path)))


def is_blank_form(path: str, values: list[str]) -> bool:
    """A template among the entities that are made from it. One of those may be called `template` too."""
    placeholders = sum(bool(_PLACEHOLDER.fullmatch(value)) for value in values)
    is_marked = any(_BLANK_FORM.fullmatch(name) and is_model(name) for name in path.split("/"))
    return is_marked or (any(map(is_model, path.split("/"))) and placeholders * 2 >= len(values))


def is_aside(path: str) -> bool:
    """Where sites, tools and builds keep their files. It is the data only if there is little else."""
    return any(map(_SIDE_FOLDER.fullmatch, path.split("/")[:-1])) or is_variant(path)


def is_variant(path: str) -> bool:
    return unvaried(path) != path


def unvaried(path: str) -> str:
    """`teas.min.json` -> `teas.json`."""
    return _VARIANT.sub("", path)


def describes_data_or_deployment(document: object) -> bool:
    """A JSON Schema, an API description or a Kubernetes manifest, whatever its name."""
    return is_mapping(document) and (
        "json-schema.org" in str(document.get("$schema", ""))
        or not document.keys().isdisjoint(("openapi", "swagger"))
        or ("kind" in document and bool(_KUBERNETES_API.fullmatch(str(document.get("apiVersion")))))
    )


def is_in_data_folder(path: str) -> bool:
    return not _DATA_FOLDERS.isdisjoint(path.lower().split("/")[:-1])


def is_namesake(name: str, repository: str) -> bool:
    """Whether a word of the name, singular or plural, is in the repository's."""
    words = set(re.findall("[a-z]+", name.lower())) - _COMMON_WORDS
    stems = (re.sub("(ies|y|s)$", "", word) for word in words)
    return any(len(stem) >= _SHORTEST_TELLING_WORD and stem in repository.lower() for stem in stems)
