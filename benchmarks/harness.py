"""Timing whole commands, in pairs, with the memory of every process that they start."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.project import Project, finish

ROUNDS = 5
# On tmpfs where there is one, so that the disk's mood stays out of the figures.
SCRATCH = Path(
    tempfile.mkdtemp(prefix="tagledger-bench-", dir="/dev/shm" if Path("/dev/shm").is_dir() else None)
)


def new_project():
    return Project(Path(tempfile.mkdtemp(dir=SCRATCH)))


def reset(project):
    """No log, no cache and no database."""
    shutil.rmtree(project.changelogs, ignore_errors=True)
    shutil.rmtree(project.cache, ignore_errors=True)
    for path in project.path.glob("*.db*"):
        path.unlink()


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def timed(project, *arguments, before=None, check=None, expect=0):
    """One measurement of a tagledger command. Set-up and the check of its result are outside the clock."""

    def measure():
        if before:
            before()
        with (project.path / "stdout").open("w") as output:
            took = seconds(lambda: project.run(*arguments, expect=expect, stdout=output))
        if check:
            check(json.loads((project.path / "stdout").read_text()))
        return took

    return measure


def expecting(**counts):
    def check(result):
        assert {key: result[key] for key in counts} == counts, result

    return check


def median(measure, rounds=ROUNDS):
    return statistics.median(measure() for _ in range(rounds))


def paired(title, ours, theirs, *, at_least=None, at_most=None, rounds=ROUNDS):
    """`at_least` is a speed-up over the other side; `at_most` is a multiple of its time."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    ratio = statistics.median(b / a if at_least else a / b for a, b in pairs)
    met = ratio >= at_least if at_least else ratio <= at_most
    wording = (
        f"{ratio:.2f}x faster, target {at_least}x"
        if at_least
        else f"{ratio:.2f}x its time, at most {at_most}x"
    )
    first, second = (statistics.median(side) for side in zip(*pairs, strict=True))
    row(title, f"{first:.2f} s beside {second:.2f} s", wording, verdict(met))


def verdict(met):
    return "met" if met else "MISSED"


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def peak_megabytes(project, *arguments, expect=0):
    """The most that the process and its descendants held at once, shared pages counted once (PSS)."""

    def tree(pid):
        with suppress(OSError):
            own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
            children = [
                child
                for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()
            ]
            return own + sum(map(tree, children))
        return 0

    process, peak = project.start(*arguments, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(IndexError):
            peak = max(peak, tree(process.pid))
        time.sleep(0.02)
    finish(process, expect)
    return peak * 1024 / 1e6
