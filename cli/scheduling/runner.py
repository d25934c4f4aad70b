"""Runs a tagledger command as a child process each time that it falls due."""

import os
import signal
import subprocess
import sys
import threading
from datetime import tzinfo
from importlib import import_module
from typing import Any

from ...shared.processes import kill_on_parent_death
from ...shared.text import timestamp
from ..output.messages import OutputMode, print_message
from ..signals import SignalInterruption

# How long a child has to end after SIGTERM, before it is killed.
_GRACE_SECONDS = 20


def run_on_schedule(arguments: list[str], zone: tzinfo, timing: dict[str, Any], max_runs: int | None) -> None:
    """Run `tagledger ARGUMENTS` whenever it is due, until a signal comes or it has run `max_runs` times.

    `timing` holds the keyword arguments that tell APScheduler's `add_job` when to fire. The scheduler's
    thread only flags that the command is due. This thread runs it, so two children never overlap.
    """
    is_due = threading.Event()
    background: Any = import_module("apscheduler.schedulers.background")
    inline_executor: Any = import_module("apscheduler.executors.debug").DebugExecutor()
    scheduler = background.BackgroundScheduler(timezone=zone, executors={"default": inline_executor})
    # The job fires however late it is, and only once for several missed times.
    job = scheduler.add_job(is_due.set, misfire_grace_time=None, coalesce=True, **timing)
    runs = 0
    try:
        scheduler.start()
        while runs != max_runs:
            if not is_due.is_set():
                next_time = timestamp(scheduler.get_job(job.id).next_run_time)
                print_message(f"The next {arguments[0]} is at {next_time}.")
            is_due.wait()
            is_due.clear()
            _run_child(arguments)
            runs += 1
    except SignalInterruption:
        print_message("The schedule was stopped.")
    finally:
        if scheduler.running:
            scheduler.shutdown()


def _run_child(arguments: list[str]) -> None:
    """Run the command once, and warn if it fails. The child is stopped if this process is stopped or dies."""
    environment = os.environ | {"TAGLEDGER_LOG_FORMAT": "json" if OutputMode.json_messages else "text"}
    # -P keeps the working folder, which can hold anything, off the import path.
    command = [sys.executable, "-P", "-m", "tagledger.cli", *arguments]
    with (
        subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, process_group=0) as child,
        kill_on_parent_death(child.pid, "TERM"),
    ):
        try:
            if child.wait():
                message = f"The {arguments[0]} ended with exit code {child.returncode}. The schedule goes on."
                print_message(message, "warning")
        except SignalInterruption:
            child.send_signal(signal.SIGTERM)
            try:
                child.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
            raise
