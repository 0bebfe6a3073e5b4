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

SAMPLES = 9


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median(work, items):
    return statistics.median(seconds(lambda item=item: work(item)) for item in items)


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


def in_own_process(side, name, address, works):
    """The figure of each of these methods of the `Side` in that module."""
    command = [sys.executable, __file__, side, name, address, *works]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _main(side, name, address, *works):
    measured = importlib.import_module(side).Side(name, address)
    with measured.resources:
        print(json.dumps({work: getattr(measured, work)() for work in works}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
