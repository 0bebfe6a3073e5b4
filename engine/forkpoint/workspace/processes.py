"""Tells whether the process that began some work still lives.

psutil would know, but it is compiled, so the engine cannot count on it in the agent's environment.
"""

import calendar
import email.utils
import functools
import os
import subprocess
import sys
from pathlib import Path

_SLACK_SECONDS = 2
"""The system works out a start time from its clock, which may have been adjusted since."""


def own() -> tuple[int, float]:
    """This process's id and start time."""
    return _identity(os.getpid())


@functools.cache
def _identity(pid: int) -> tuple[int, float]:
    return pid, _started(pid) or 0.0


def is_alive(pid: int, born: float) -> bool:
    """The start time tells a process from a later one that was given the same id."""
    if (pid, born) == own():
        return True
    started = _started(pid)
    return started is not None and abs(started - born) < _SLACK_SECONDS


def _started(pid: int) -> float | None:
    """In seconds since 1970. None if the process has ended, even if nobody has waited for it yet."""
    try:
        if sys.platform == "win32":
            return _from_windows(pid)
        return _from_proc(pid) if sys.platform == "linux" else _from_ps(pid)
    except OSError:
        return None


def _from_proc(pid: int) -> float | None:
    # The fields follow the program's name, which may hold anything.
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    if not fields or fields[0] in (b"Z", b"X"):
        return None
    booted = Path("/proc/stat").read_bytes().partition(b"\nbtime ")[2].split()[0]
    return int(booted) + int(fields[19]) / os.sysconf("SC_CLK_TCK")


def _from_ps(pid: int) -> float | None:
    command = ["/bin/ps", "-o", "stat=", "-o", "lstart=", "-p", str(pid)]
    told = subprocess.run(command, env={"LC_ALL": "C", "TZ": "UTC"}, capture_output=True, text=True)
    state, _, time = told.stdout.strip().partition(" ")
    parts = email.utils.parsedate(time)
    return calendar.timegm(parts) if parts and not state.startswith("Z") else None


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _MAY_QUERY, _STILL_ACTIVE = 0x1000, 259
    _TICKS_A_SECOND, _FROM_1601_TO_1970 = 10_000_000, 11_644_473_600

    def _from_windows(pid: int) -> float | None:
        kernel = ctypes.WinDLL("kernel32")
        kernel.OpenProcess.restype = wintypes.HANDLE
        process = wintypes.HANDLE(kernel.OpenProcess(_MAY_QUERY, False, pid))
        if not process.value:
            return None
        code, times = wintypes.DWORD(), [ctypes.c_uint64() for _ in range(4)]
        try:
            kernel.GetExitCodeProcess(process, ctypes.byref(code))
            kernel.GetProcessTimes(process, *map(ctypes.byref, times))
        finally:
            kernel.CloseHandle(process)
        return times[0].value / _TICKS_A_SECOND - _FROM_1601_TO_1970 if code.value == _STILL_ACTIVE else None
