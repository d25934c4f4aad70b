"""Running a command as a child process each time that it falls due."""

import os
import signal
import subprocess
import sys
import threading
from datetime import tzinfo
from importlib import import_module
from typing import Any

from ...shared.processes import lifeline
from ...shared.text import timestamp
from ..output.messages import Modes, say
from ..signals import Stopped

_GRACE_SECONDS = 20


class Runner:
    """The scheduler's thread only says that a run is due. The main thread runs it, so none can overlap."""

    def __init__(self, words: list[str], max_runs: int | None) -> None:
        self._words = words
        self._max_runs = max_runs
        self._due = threading.Event()

    def serve(self, zone: tzinfo, job: dict[str, Any]) -> None:
        background: Any = import_module("apscheduler.schedulers.background")
        inline: Any = import_module("apscheduler.executors.debug").DebugExecutor()
        scheduler = background.BackgroundScheduler(timezone=zone, executors={"default": inline})
        scheduled = scheduler.add_job(self._due.set, misfire_grace_time=None, coalesce=True, **job)
        runs = 0
        try:
            scheduler.start()
            while runs != self._max_runs:
                if not self._due.is_set():
                    say(
                        f"The next {self._words[0]} is at "
                        f"{timestamp(scheduler.get_job(scheduled.id).next_run_time)}."
                    )
                self._due.wait()
                self._due.clear()
                self._run_once()
                runs += 1
        except Stopped:
            say("The schedule was stopped.")
        finally:
            if scheduler.running:
                scheduler.shutdown()

    def _run_once(self) -> None:
        environment = os.environ | {"TAGLEDGER_LOG_FORMAT": "json" if Modes.json_messages else "text"}
        # -P keeps the working folder, which can hold anything, off the import path.
        command = [sys.executable, "-P", "-m", "tagledger.cli", *self._words]
        with (
            subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, process_group=0) as child,
            lifeline(child.pid, "TERM"),
        ):
            try:
                if code := child.wait():
                    say(f"The {self._words[0]} ended with exit code {code}. The schedule goes on.", "warning")
            except Stopped:
                child.send_signal(signal.SIGTERM)
                try:
                    child.wait(_GRACE_SECONDS)
                except subprocess.TimeoutExpired:
                    child.kill()
                raise
