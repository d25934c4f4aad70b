import shutil
import subprocess
import sys

from support.project import ROOT


def lay_out(project, name, releases=None):
    """Copy an example into the project, and generate its repository."""
    if not (project.path / "releases.py").exists():
        leftovers = shutil.ignore_patterns("repo", "changelogs", "*.db")
        shutil.copytree(ROOT / "examples" / name, project.path, ignore=leftovers, dirs_exist_ok=True)
    count = [str(releases)] if releases else []
    subprocess.run(
        [sys.executable, ROOT / "examples/make_repo.py", project.path, *count],
        check=True,
        capture_output=True,
    )
    return project
