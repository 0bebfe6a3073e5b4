"""What a run is given: its input, context and `configurable` values, and the demos' services."""

from typing import Any, ClassVar

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.boxes import Box, Boxes, Typed, TypedParts
from forkpoint.service.requests.runs import RunSetup, RunState


class SettingsOffer(Record):
    context: tuple[Box, ...] = ()
    configurable: tuple[Box, ...] = ()
    needs_context: bool = False
    lacking: str = ""
    """The values that the app had and the checkpoints do not hold, in a few words."""
    in_memory: tuple[str, ...] = ()
    """The names of the secrets that were typed for the thread."""


class OfferSettings(Request[SettingsOffer]):
    """Those of runs from a snapshot, or else of a new thread."""

    place: Place | None = None
    without: tuple[str, ...] = ()
    """The names of `configurable` values that are set elsewhere."""


class TypedSettings(Record):
    context: tuple[Typed, ...] = ()
    configurable: tuple[Typed, ...] = ()
    more: Typed | None = None
    """A JSON object of further `configurable` values."""


class ConfigureThread(Request[None]):
    place: Place
    settings: TypedSettings
    has_no_context: bool = False
    without: tuple[str, ...] = ()
    """As for `OfferSettings`."""


class RestoreSecrets(Request[None]):
    """Follows a request that took typed settings, so that a new engine gets what the workspace left out."""

    is_kept: ClassVar[bool] = True
    thread: str
    settings: TypedSettings


class ForgetSecrets(Request[None]):
    """Removes those typed for a thread. Also follows its deletion, or the next with its id would get them."""

    is_kept: ClassVar[bool] = True
    thread: str

    def replaces(self, earlier: Request[Any]) -> bool:
        return isinstance(earlier, RestoreSecrets | ForgetSecrets) and earlier.thread == self.thread


class InputOffer(Record):
    values: Boxes
    is_whole: bool = False
    """The input has no parts, as that of an `@entrypoint`."""
    chat: str = ""
    """The key that takes the message."""


class OfferInput(Request[InputOffer]):
    pass


class TypedInput(Record):
    values: TypedParts = TypedParts()


class StartThread(Request[RunState]):
    input: TypedInput
    setup: RunSetup
    thread: str | None = None
    settings: TypedSettings = TypedSettings()
    is_offline: bool = False
    """Keeps a demo from the live services."""


class SendInput(Request[RunState]):
    place: Place
    input: TypedInput
    setup: RunSetup


class ServicesOffer(Record):
    openai_key: Box
    tavily_key: Box
    has_openai_key: bool
    model: str


class OfferServices(Request[ServicesOffer]):
    pass


class ListModels(Request[list[str]]):
    openai_key: str = ""
    """Empty for the key that the engine has."""


class UseServices(Request[None]):
    """Set the `configurable` values of every thread of a demo, in memory only."""

    is_kept: ClassVar[bool] = True
    configurable: dict[str, Any]

    def replaces(self, earlier: Request[Any]) -> bool:
        return isinstance(earlier, UseServices)
