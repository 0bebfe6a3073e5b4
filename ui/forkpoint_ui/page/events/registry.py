"""The handlers of clicks and keys, by the name that a button sends."""

from collections.abc import Callable

from forkpoint_ui.page.session import Session

Handler = Callable[[Session, str], None]

HANDLERS: dict[str, Handler] = {}
INSPECTOR_ONLY: set[str] = set()
"""The events after which nothing but the inspector needs drawing again."""


def handles(handler: Handler) -> Handler:
    """Makes a function the handler of the event that it is named after."""
    HANDLERS[handler.__name__.strip("_")] = handler
    return handler


def handles_in_inspector(handler: Handler) -> Handler:
    INSPECTOR_ONLY.add(handler.__name__.strip("_"))
    return handles(handler)
