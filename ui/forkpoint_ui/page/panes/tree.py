"""Any value as a tree. Only what is open gets built, and it stays open by path from step to step."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from markupsafe import Markup

from forkpoint import brief, parts_of, type_label, write_path
from forkpoint_ui.page.markup import Child, button, clipped, more, tag
from forkpoint_ui.page.session import Session

_ITEMS = 40


def tree(
    session: Session,
    name: str,
    value: Any,
    unpack: Callable[[Any], Any] = lambda part: part,
    *,
    open_to: int = 0,
    tools: Callable[[tuple[Any, ...], Any], Child] | None = None,
) -> Markup:
    """`name` tells this tree's paths from others'. `tools` gives the buttons for a path and its value."""

    def rows(parts: Any, at: tuple[Any, ...]) -> Iterator[Child]:
        place = f"{name} {write_path(at)}"
        size = session.window(place, _ITEMS)
        for key, item in itertools.islice(
            enumerate(parts) if isinstance(parts, list) else parts.items(), size
        ):
            yield from row(key, unpack(item), (*at, key))
        yield more(place, len(parts) - size)

    def row(key: Any, item: Any, at: tuple[Any, ...]) -> Iterator[Child]:
        place, parts = f"{name} {write_path(at)}", parts_of(item)
        buttons = tag("span.tools", tools(at, item)) if tools else None
        if not parts:
            text, rest = clipped(session, place, f'"{item}"' if isinstance(item, str) else brief(item, 300))
            yield tag(".line", tag("span.key", f"{key}:"), tag("pre", text, rest), buttons)
            return
        is_open = session.is_open(place, len(at) <= open_to)
        kind = (
            f"{type_label(item)} of {len(parts):,}"
            if type(item) in (list, dict, set, tuple)
            else type_label(item)
        )
        toggle = button(f"{'▾' if is_open else '▸'} {key}", "flip", place, look="quiet.key")
        yield tag(
            ".line",
            toggle,
            tag("span.grow", tag("span.dim", kind), "" if is_open else f" {brief(item, 90, unpack)}"),
            buttons,
        )
        if is_open:
            yield tag(".tree", rows(parts, at))

    whole = unpack(value)
    parts = parts_of(whole)
    return tag(".tree", rows(parts, ()) if parts else row("value", whole, ("value",)))
