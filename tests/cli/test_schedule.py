import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from support.logs import publish
from support.project import finish
from tagledger.cli.scheduling.cron import CronTrigger

SATURDAY = datetime(2027, 1, 2, 10, tzinfo=UTC)


def fire_times(line, count, zone=UTC):
    trigger, times = CronTrigger(line, zone), [None]
    for _ in range(count):
        times.append(trigger.get_next_fire_time(times[-1], SATURDAY))
    return [f"{time.astimezone(UTC):%a %d %H}" for time in times[1:]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 9 * * 1", ["Mon 04 09", "Mon 11 09"]),
        ("0 9 ? * 7", ["Sun 03 09", "Sun 10 09"]),
        ("0 9 * * sun-tue", ["Sun 03 09", "Mon 04 09"]),
        ("@daily", ["Sun 03 00", "Mon 04 00"]),
        ("0 9 6 * 1", ["Mon 04 09", "Wed 06 09", "Mon 11 09"]),
        ("0 9 */10 * 2", ["Tue 05 09", "Mon 11 09", "Tue 12 09"]),
        ("0 9 * * 1/2", ["Mon 04 09", "Wed 06 09", "Fri 08 09", "Mon 11 09"]),
        ("*/60 */24 * * *", ["Sun 03 00"]),
    ],
)
def test_a_cron_line_means_what_it_means_in_kubernetes(line, expected):
    assert fire_times(line, len(expected)) == expected


def test_a_time_zone():
    assert fire_times("0 9 * * 1", 1, ZoneInfo("Europe/Berlin")) == ["Mon 04 08"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sync", "--cron", "0 0 30 2 *"], "bad day-of-month"),
        (["sync", "--cron", "* * * *"], "takes five fields"),
        (["sync"], "either --cron or --every"),
        (["log", "--every", "1"], "Name the command"),
        (["sync", "--every", "soon"], "not `soon`"),
        (["sync", "--every", "1", "--dbb", "x"], "--dbb"),
        (["sync", "--every", "1", "--timezone", "Berlin"], "is no time zone"),
    ],
)
def test_a_wrong_schedule_is_refused_at_once(project, arguments, said):
    message = project.run("schedule", *arguments, expect=2).err
    assert message.count("\n") == 1 and said in message


def test_a_failed_run_does_not_stop_the_next(project):
    outcome = project.run("schedule", "import", "--every", "10ms", "--max-runs", "2", "--log-format", "json")
    assert all(line.startswith("{") for line in outcome.err.splitlines())
    assert outcome.err.count("ended with exit code 2") == 2


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def children(process):
    return [
        pid
        for task in Path(f"/proc/{process.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
        if is_a_run(pid)
    ]


def is_a_run(pid):
    """The other child is the shell that ends the run if the schedule is killed."""
    with suppress(OSError):
        return b"tagledger.cli" in Path(f"/proc/{pid}/cmdline").read_bytes()


@linux_only
@pytest.mark.parametrize("cycles", [12, pytest.param(200, marks=pytest.mark.soak)])
def test_many_cycles_with_flat_memory_and_no_overlap(project, cycles):
    publish(project.changelogs, {"a": {}})
    process = project.start("schedule", "import", "--every", "10ms", "--json")
    pages = []
    for _ in range(cycles):
        assert '"exit_code":0' in process.stdout.readline()
        assert len(children(process)) <= 1
        pages.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]))
    process.terminate()
    finish(process)
    assert pages[-1] <= pages[5] * 1.02


@linux_only
def test_sigterm_in_mid_run_stops_the_child_cleanly(project, repo):
    repo.commit({"a.json": {}}, "v1")
    (project.path / "stuck.py").write_text(
        "import signal\ndef parse(*_):\n    print('parsing', flush=True)\n    signal.pause()"
    )
    process = project.configure(parse="stuck:parse").start("schedule", "extract", "--every", "1h")
    assert "parsing\n" in iter(process.stderr.readline, "")
    (child,) = children(process)
    process.send_signal(signal.SIGTERM)
    assert "Stopped by SIGTERM" in finish(process).err
    assert (Path(f"/proc/{child}").exists(), project.files()) == (False, [])


def test_a_signal_that_comes_as_a_run_exits_changes_nothing(project, repo):
    repo.commit({"a.json": "{}"}, "v1")
    at_exit = "import atexit, signal\natexit.register(signal.raise_signal, signal.SIGTERM)\n"
    project.module("hooks", at_exit + "def parse(*_):\n    return [{'id': 'a'}]")
    assert project.configure(parse="hooks:parse").run("extract").err == ""
