"""Turns the threads and the variant that a user names for a check into what its planning takes."""

from collections.abc import Iterable

from forkpoint.api.finder import Finder
from forkpoint.api.request import Variant
from forkpoint.api.thread import Thread
from forkpoint.checking.planning import Selection
from forkpoint.checking.variant import Carried
from forkpoint.errors import ForkpointError, GoneError
from forkpoint.history.lines import counted
from forkpoint.history.timeline import agents_of
from forkpoint.index.selection import quick_count
from forkpoint.prompts import difference, steps, variants


def picked(finder: Finder, threads: Iterable[object] | None, search: str, limit: int | None) -> Selection:
    """Those that match, newest first, or those of the given ones that do, in their order."""
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 1):
        raise ForkpointError(f"The most threads to check is a number from 1 up, not {limit!r}.")
    if threads is None:
        ids = [thread.id for thread in finder.threads(search, limit=limit and limit + 1)]
    else:
        given = [threads] if isinstance(threads, str) or not isinstance(threads, Iterable) else threads
        named = dict.fromkeys(
            (each if isinstance(each, Thread) else finder.thread(each)).id for each in given
        )
        matching = {thread.id for thread in finder.threads(search)} if search.strip() else named
        ids = [each for each in named if each in matching]
    if limit is None or len(ids) <= limit:
        return Selection(ids)
    total = quick_count(finder._opened, search) if threads is None else len(ids)
    rest = (
        counted(total - limit, "more thread") if total and total > limit else "the other threads that match"
    )
    return Selection(ids[:limit], notes=[f"Left out: {rest}. The limit is {limit:,}."])


def carried(variant: Variant | None) -> Carried | None:
    if variant is None:
        return None
    if not isinstance(variant, Variant):
        raise ForkpointError(f"`variant` is one of `Request.variants()`, not a {type(variant).__name__}.")
    request = variant._request
    point, call, original = request._snapshot._point, request._call, request._prompt
    kept = next((each for each in variants.of_call(point, request._number) if each.id == variant._id), None)
    if kept is None:
        raise GoneError("That variant has been deleted.")
    if kept.base != difference.fingerprint(original):
        raise ForkpointError(
            "The request has changed since this variant was made of it, so what the variant changes is no "
            "longer known. Sample it again."
        )
    if (kept.provider, kept.base_url) != (original.provider, call.base_url):
        raise ForkpointError(
            "This variant was sent through another client than the app's, which is not kept. "
            "Put that model in the code, and check the node."
        )
    agents = agents_of(point.history, steps.task_of(point, call).start.entry)
    return Carried(original, variants.prompt_of(point, kept.id), call.node, agents, call.order)
