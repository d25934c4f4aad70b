"""`make demo`: sync the catalogue example into SQLite, add a release, sync again, and look at the result."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from make_repo import make_repo

folder = Path(sys.argv[1])
shutil.rmtree(folder, ignore_errors=True)
shutil.copytree(
    Path(__file__).parent / "catalogue", folder, ignore=shutil.ignore_patterns("repo", "changelogs", "*.db")
)
environment = {name: value for name, value in os.environ.items() if not name.startswith("TAGLEDGER_")}


def tagledger(*arguments: str) -> None:
    print(f"\n$ tagledger {' '.join(arguments)}", flush=True)
    settings = environment | {"TAGLEDGER_CACHE": "cache", "PAGER": ""}
    subprocess.run([sys.executable, "-m", "tagledger.cli", *arguments], cwd=folder, env=settings, check=True)


print(f"A tea catalogue with 11 tagged releases is in {make_repo(folder, 11)}.")
tagledger("sync")
make_repo(folder, 12)
print("\nThe catalogue gets the release v1.11.0.")
tagledger("sync")
print("\n$ cut -c -110 changelogs/00000002.yaml")
print(*(line[:110] for line in (folder / "changelogs/00000002.yaml").read_text().splitlines()), sep="\n")
tagledger("log", "-n", "5")
tagledger("show", "v1.11.0")
query = (
    "SELECT _id, json_extract(doc, '$.price'), json_extract(_origin, '$.revision') FROM teas ORDER BY _id "
    "LIMIT 5"
)
print(f'\n$ sqlite3 tagledger.db "{query}"')
with closing(sqlite3.connect(folder / "tagledger.db")) as database:
    print(*("|".join(row) for row in database.execute(query)), sep="\n")
print(
    f"\nGo on from here: cd {folder} && "
    f"{os.path.relpath(Path(sys.executable).with_name('tagledger'), folder)} --help"
)
