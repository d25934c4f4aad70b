"""The other commands, small and large, through the command line and the Python API."""

import shutil
from contextlib import chdir

from features import LARGE, SMALL
from harness import median, row, seconds, timed
from pydantic import BaseModel
from scaling import catalogue, product

from support.keys import Key
from tagledger.extractor import Sandbox, compact, from_document, rebuild, redact, sign_log
from tagledger.importer import import_changelogs, verify_store, wait_for_import
from tagledger.shared import copy_log, read_entities
from tagledger.shared.log.chain import Log

LOG, DB = "changelogs", "sqlite:///tagledger.db"


class Product(BaseModel):
    id: str
    price: float


def _cases(project, count):
    """Title -> the command's words, and a call that does the same and returns whether it did."""
    key, digest, cache = Key(project.path / "key"), Log(project.changelogs).head.digest, project.cache
    records = [*map(product, range(count))]
    sandbox = {"collections": {"items": {"files": "a.json", "id": "id"}}}
    return {
        "`rebuild`": ("rebuild --yes", lambda: rebuild(cache=cache).changelog),
        "`redact` of a field": (
            "redact items --field name --yes",
            lambda: redact(LOG, "items", fields="name", cache=cache).changelog,
        ),
        "`redact` of an entity": (
            "redact items --id p0000007 --yes",
            lambda: redact(LOG, "items", ids="p0000007", cache=cache).changelog,
        ),
        "`compact --before`": (
            "compact --before v5 --yes",
            lambda: compact(before="v5", cache=cache).changelog,
        ),
        "`copy`": (f"copy {LOG} copy", lambda: copy_log(LOG, "copy").copied),
        "`sign`": (
            f"sign {digest} --signing-key {key.private}",
            lambda: sign_log(LOG, key.private, digest=digest).changelog,
        ),
        "`import --pin`, five tags back": (
            "import --pin s0@v4",
            lambda: import_changelogs(pin="s0@v4").written == count // 2,
        ),
        "`verify --db`": (f"verify --db {DB}", lambda: not verify_store(LOG, DB).drift),
        "`wait`": (f"wait --db {DB} --source s0@v9", lambda: wait_for_import(DB, "s0@v9", timeout=0)),
        "`export --at`": ("export items --at v4", lambda: len(read_entities(LOG, "items", at="v4")) == count),
        "`init`": (f"init {project.repo} --force --config other.yaml", None),
        "A `Sandbox` release": (
            None,
            lambda: len(Sandbox(sandbox).release({"a.json": records}).entities["items"]) == count,
        ),
        "`from_document` of each": (None, lambda: [from_document(Product, each) for each in records]),
    }


def _times(count):
    project, _ = catalogue(files=10, each=count // 10, tags=10)
    project.run("sync")
    shutil.copytree(project.changelogs, project.path / "saved")
    shutil.copy(project.path / "tagledger.db", project.path / "saved.sqlite")

    def restore():
        for name in (LOG, "copy"):
            shutil.rmtree(project.path / name, ignore_errors=True)
        shutil.copytree(project.path / "saved", project.changelogs)
        shutil.copy(project.path / "saved.sqlite", project.path / "tagledger.db")

    def through_api(call):
        restore()
        results = []
        with chdir(project.path):
            took = seconds(lambda: results.append(call()))
        assert results[0]
        return took

    for title, (words, call) in _cases(project, count).items():
        command = [f"{median(timed(project, *words.split(), before=restore), 3):.2f} s"] if words else []
        api = [f"API {median(lambda call=call: through_api(call), 3):.2f} s"] if call else []
        yield title, ", ".join(command + api)


def maintenance():
    """Ten files and ten tags, each of which changes one file."""
    for (title, small), (_, large) in zip([*_times(SMALL)], _times(LARGE), strict=True):
        row(title, f"1,000 entities: {small}", f"100,000: {large}", "")
