"""What a step asked its model. A request is known by its snapshot and its number among the step's."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import Excerpt, Picture, RawText, View

RAW_BODY = "prompt body"
"""The part that, when open, shows the request as JSON."""


class SentText(Record):
    text: Excerpt
    label: str = ""
    picture: Picture | None = None
    """Stands for the text."""


class SentCall(Record):
    name: str
    arguments: Excerpt
    id: str = ""


class SentMessage(Record):
    role: str
    texts: tuple[SentText, ...] = ()
    calls: tuple[SentCall, ...] = ()
    name: str = ""
    answers: str = ""
    """The id of the call whose result it is."""
    number: int | None = None
    """From 1, among all the prompt's messages."""
    tokens: int | None = None
    change: str = ""
    """`added` or `changed`, since the previous call."""


class SentTool(Record):
    part: str
    name: str
    description: Excerpt
    """Only its start, while the tool is closed."""
    tokens: int
    definition: Excerpt | None = None
    """Its schema and the rest, if it is open."""


class TokenShare(Record):
    name: str
    tokens: int
    about: str = ""


class TokenShares(Record):
    """Estimates, all but a total that the provider reported."""

    total: int
    is_reported: bool
    kinds: tuple[TokenShare, ...] = ()
    """System prompt, messages, tools and response format."""
    largest: tuple[TokenShare, ...] = ()
    """Single messages and tools, if that list is open."""
    hidden: int = 0
    part: str = "prompt tokens"


class PromptChange(Record):
    what: str
    kind: str
    """`added`, `removed` or `changed`."""
    brief: str = ""
    view: View | None = None


class SincePrevious(Record):
    step: TimelineStep | None = None
    """That of the previous call. None if it is this step."""
    is_known: bool = True
    """False until that step is rebuilt."""
    failure: str = ""
    """Why it could not be."""
    is_mixed: bool = False
    """One of the two is recorded and the other rebuilt, so a change may be one of the code."""
    appended: int = 0
    """How many messages were added at the end. `changes` has the rest."""
    changes: tuple[PromptChange, ...] = ()
    hidden: int = 0
    part: str = "prompt changes"


class ShownPrompt(Record):
    number: int
    model: str
    tokens: TokenShares
    is_rebuilt: bool = False
    doubts: tuple[str, ...] = ()
    """Why it may not be what the app sent."""
    provider: str = ""
    streamed: bool | None = None
    system: tuple[SentMessage, ...] = ()
    messages: tuple[SentMessage, ...] = ()
    earlier: int = 0
    """How many messages before those are left out."""
    tools: tuple[SentTool, ...] = ()
    hidden_tools: int = 0
    response_format: Excerpt | None = None
    parameters: tuple[SentText, ...] = ()
    """Each as JSON, labelled with its name."""
    reply: SentMessage | None = None
    error: str = ""
    """What the call raised."""
    since: SincePrevious | None = None
    """None if no earlier call of this agent is near."""
    has_body: bool = False
    """It was seen as an HTTP body."""
    raw: RawText | None = None
    """If `RAW_BODY` is open: the body, or else the request as the client was given it."""


class CallChoice(Record):
    names: tuple[str, ...]
    """The subagents that it lies in, and its node."""
    about: str
    """What tells it from the step's other calls."""


class NearbyCall(Record):
    direction: str
    """`inside`, `before` or `after`."""
    step: TimelineStep


class StepPrompts(Record):
    standing: str
    """`known`; or, before a rebuild, `likely` or `possible` that the step asked a model."""
    choices: tuple[CallChoice, ...] = ()
    hidden: int = 0
    shown: ShownPrompt | None = None
    nearby: tuple[NearbyCall, ...] = ()
    was_rebuilt: bool = False
    failure: str = ""
    """Why the last rebuild failed."""
    lacks_values: bool = False
    needs_tool: str = ""
    """The rebuild failed because this tool is not allowed."""
    must_call: bool = False
    """More calls may follow, which only making the last of these would show."""


class ReadPrompt(Request[StepPrompts]):
    """Runs nothing."""

    place: Place
    folds: Folds = Folds()
    number: int = 0


class RebuildPrompts(Request[None]):
    """Runs the step's nodes up to their model calls. `ReadPrompt` then has the outcome, whatever it is."""

    place: Place
    make_calls: bool = False
