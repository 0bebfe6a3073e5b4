"""Keeps one figure's failure from losing the others. A failed figure is NaN, as is any ratio to it."""

import math
import traceback

FAILED = math.nan


def attempt(work, *arguments, otherwise=FAILED, **keywords):
    try:
        return work(*arguments, **keywords)
    except Exception:
        traceback.print_exc()
        return otherwise


def attempt_all(names, work, *arguments):
    """For work that gives figures by name. Those that it lacks have failed."""
    return dict.fromkeys(names, FAILED) | attempt(work, *arguments, otherwise={})
