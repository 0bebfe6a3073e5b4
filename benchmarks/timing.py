"""Clocks, and a fresh process for each side, so that both start cold."""

import importlib
import json
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from failures import attempt, attempt_all

SAMPLES = 9
PATIENCE = 400
"""Seconds after which a process counts as stuck."""


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work, items):
    return statistics.median(seconds(lambda item=item: work(item)) for item in items)


def median_of(count, measure):
    return statistics.median(measure() for _ in range(count))


def steady(measure):
    """The median of up to `SAMPLES` measurements, in about five seconds."""
    found = [measure()]
    while len(found) < SAMPLES and sum(found) < 5:
        found.append(measure())
    return statistics.median(found)


def spread(items):
    """Evenly over the second half of the thread, where states are largest."""
    half = items[len(items) // 2 :]
    return half[:: max(len(half) // SAMPLES, 1)]


def peak_megabytes():
    if sys.platform == "linux":
        # There, `getrusage` starts from the peak of the process that started this one.
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def in_own_process(side, name, address, works, *more):
    """The figure of each of these methods of the `Side` in that module, which also gets `more`."""

    def measure():
        command = [sys.executable, __file__, json.dumps([side, works, name, address, *more])]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False, timeout=PATIENCE)
        return dict(map(json.loads, done.stdout.splitlines()))

    return attempt_all(works, measure)


def _main(side, works, *arguments):
    measured = importlib.import_module(side).Side(*arguments)
    with measured.resources:
        for work in works:
            print(json.dumps([work, attempt(getattr(measured, work))]), flush=True)


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
