"""`check` of one edited file in browser-compat-data, as a data owner runs it again and again."""

import itertools
import json
import os
import resource
import statistics
import subprocess
from pathlib import Path

from harness import ROUNDS, expecting, new_project, row, timed, verdict

from support import corpus

MOST_SECONDS = 1


def _processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def checking():
    project = new_project()
    checkout = project.path / "bcd"
    bundle = Path(os.environ["TAGLEDGER_CORPUS"], "browser-compat-data.bundle")
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", bundle, checkout], check=True)
    corpus.configure(project, "browser-compat-data", checkout)
    project.run("extract", "--changelogs", "log")
    newest = project.run("status", "--changelogs", "log", "--json").json["sources"]["browser-compat-data"]
    subprocess.run(["git", "-C", checkout, "checkout", "--quiet", newest["commit"]], check=True)
    file, numbers = checkout / "api/AbortController.json", itertools.count()

    def edit():
        """Anew for each round, so that no answer can be remembered."""
        content = json.loads(file.read_text())
        content["api"]["AbortController"]["__compat"]["description"] = f"edit {next(numbers)}"
        file.write_text(json.dumps(content, indent=2))

    for title, options in {
        "the log of 548 tags": ["--changelogs", "log"],
        "the newest tag, with no log": [],
        "`--base HEAD`": ["--base", "HEAD"],
    }.items():
        check = expecting(insert=0, update=1, move=0, remove=0)
        measure = timed(project, "check", "--json", *options, before=edit, check=check)
        first, started = measure(), _processor_seconds()
        took = statistics.median(measure() for _ in range(ROUNDS))
        processor = (_processor_seconds() - started) / ROUNDS
        row(
            f"`check` of one edited file in browser-compat-data, against {title}",
            f"{took:.2f} s ({processor:.2f} s of processor time); the first {first:.2f} s",
            f"under {MOST_SECONDS} s",
            verdict(took < MOST_SECONDS),
        )
