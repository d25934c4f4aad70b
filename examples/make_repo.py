"""Build an example's git repository: python examples/make_repo.py EXAMPLE_FOLDER [NUMBER_OF_RELEASES]

It appears as `repo` in the example's folder. Run again with a higher number to add releases.
"""

import os
import runpy
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path


def make_repo(example: Path, count: int | None = None) -> Path:
    repo = example / "repo"
    repo.mkdir(exist_ok=True)

    def git(*arguments: str, date: str = "") -> str:
        identity = {"NAME": "Example", "EMAIL": "example@example.com", "DATE": f"{date}T09:00:00Z"}
        signed = {
            f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()
        }
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull} | (signed if date else {})
        return subprocess.check_output(["git", "-C", str(repo), *arguments], env=environment, text=True)

    git("-c", "init.defaultBranch=main", "init", "--quiet")
    existing = git("tag").split()
    for tag, date, files in islice(runpy.run_path(str(example / "releases.py"))["releases"](), count):
        if tag in existing:
            continue
        for entry in repo.iterdir():
            if entry.name != ".git":
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        for path, text in files.items():
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_text(text, encoding="utf-8")
        git("add", "--all")
        git("commit", "--quiet", "--allow-empty", "--message", f"Release {tag}", date=date)
        git("tag", tag)
    return repo


if __name__ == "__main__":
    print(make_repo(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else None))
