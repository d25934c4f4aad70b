"""Runs tagledger, and sends the process a real signal at a chosen moment, so that no test needs a timer.

signaller.py survey FILE ARGUMENTS...            writes how often each moment came
signaller.py KILL 'call Plan.rows#1' ARGUMENTS...   signals at that moment's first time
"""

import json
import os
import random
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_WATCHED = tuple(
    str(_ROOT / part) for part in ("extractor", "importer", "shared/log/folder.py", "shared/state")
)
assert all(map(os.path.exists, _WATCHED))
_SYSTEM_CALLS = {"write", "flush", "fsync", "link", "unlink", "execute", "executemany"}


def signalling(name, moment):
    return sys.executable, __file__, name, moment


def seeded_moments(project, arguments, count, seed, within):
    """Moments of an undisturbed run. Each place in the code is as likely as any other, however hot."""
    survey = project.path / "survey.json"
    project.run(*arguments, program=signalling("survey", str(survey)))
    seen = {place: times for place, times in json.loads(survey.read_text()).items() if within(place)}
    chance = random.Random(seed)
    places = sorted(seen)
    return [
        f"{place}#{chance.randint(1, seen[place])}"
        for place in chance.sample(places * (count // len(places) + 1), count)
    ]


def wait_until_stopped(process):
    _, status = os.waitpid(process.pid, os.WUNTRACED)
    assert os.WIFSTOPPED(status), process.stderr.read()


def _run(name, moment):
    from tagledger.cli.main import main

    seen, pid = Counter(), os.getpid()

    def watch(frame, event, argument):
        code = frame.f_code
        if not code.co_filename.startswith(_WATCHED) or not code.co_flags & 1 or "<" in code.co_name:
            return
        if event.startswith("c_") and argument.__name__ not in _SYSTEM_CALLS:
            return
        place = f"{event} {code.co_qualname}" + (f" {argument.__name__}" if event.startswith("c_") else "")
        seen[place] += 1
        if f"{place}#{seen[place]}" == moment:
            if name == "STOP":  # Sent to the process, it would let this thread go on until another took it.
                signal.raise_signal(signal.SIGSTOP)
            else:
                os.kill(pid, getattr(signal, f"SIG{name}"))

    threading.setprofile(watch)
    sys.setprofile(watch)
    try:
        main()
    finally:
        sys.setprofile(None)
        if name == "survey":
            Path(moment).write_text(json.dumps(seen))
        elif seen[place := moment.partition("#")[0]] < int(moment.partition("#")[2]):
            # As a traceback, which fails a test whatever exit code it expects.
            raise AssertionError(f"The moment `{moment}` never came: it was there {seen[place]} times.")


if __name__ == "__main__":
    _run(sys.argv.pop(1), sys.argv.pop(1))
