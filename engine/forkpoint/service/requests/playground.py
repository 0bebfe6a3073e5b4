"""The playground: a model request with changes, the replies to it, and continuing from one."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.boxes import Box, Boxes, Typed, TypedParts
from forkpoint.service.requests.editing import ChatBox, MessageBox, RevisedMessage, TypedChat
from forkpoint.service.requests.values import MessageOrTree, TextLines

VARIANT_CHANGE = "variant change"
"""The part that, when open, shows how the variant on show differs."""


class CallPlace(Record):
    """One of a step's model requests."""

    place: Place
    number: int


class ToolBoxes(Record):
    name: str
    description: Box
    schema: Box | None
    """None for a provider's own tool."""


class PromptOffer(Record):
    node: str
    model: str
    system: Box
    chat: ChatBox
    chat_digest: str
    """Changes when the messages do."""
    tools: tuple[ToolBoxes, ...]
    response_format: Box
    parameters: Boxes
    reply: MessageBox
    """The original's, to type over."""
    is_rebuilt: bool


class OfferPrompt(Request[PromptOffer | None]):
    """Runs nothing. None if the request has to be rebuilt first."""

    call: CallPlace
    start: str = ""
    """The variant to start from, in place of the request as it was."""


class OfferPromptMessages(Request[list[MessageBox | None]]):
    call: CallPlace
    start: str
    positions: tuple[int, ...]


class TypedTool(Record):
    """What is None is unchanged."""

    position: int | None = None
    """Among those offered. None for a new tool."""
    name: str | None = None
    description: str | None = None
    schema: str | None = None


class TypedPrompt(Record):
    """What is None is unchanged."""

    start: str = ""
    model: str | None = None
    system: str | None = None
    chat: TypedChat | None = None
    tools: tuple[TypedTool, ...] | None = None
    """All that it is to have."""
    response_format: Typed | None = None
    parameters: TypedParts = TypedParts()


class ChangedPart(Record):
    name: str
    lines: TextLines
    text: str
    """All of it, as it is now."""


class PromptDiff(Record):
    text: str = ""
    """As a unified diff. Empty if nothing differs."""
    parts: tuple[ChangedPart, ...] = ()


class PromptReview(Record):
    fault: str = ""
    """Why it cannot be sent. The rest is then empty."""
    changed: str = ""
    diff: PromptDiff = PromptDiff()
    forecast: str = ""


class ReviewPrompt(Request[PromptReview]):
    call: CallPlace
    typed: TypedPrompt
    count: int
    folds: Folds = Folds()


class StartSampling(Request[str]):
    """Gives the variant's id."""

    call: CallPlace
    typed: TypedPrompt
    count: int


class StopSampling(Request[None]):
    call: CallPlace


class AlikeReplies(Record):
    count: int
    index: int
    """The first of them, among their variant's samples."""
    message: MessageOrTree | None = None
    error: str = ""


class DecisionGroup(Record):
    name: str
    count: int
    shade: int | None
    """The same for a decision in every variant. The original's is 0, and failures have none."""
    replies: tuple[AlikeReplies, ...] = ()
    """Only for the variants on show."""
    hidden: int = 0
    part: str = ""


class VariantRow(Record):
    id: str
    changed: str
    summary: str
    """Such as `14 refund, 6 lookup`."""
    groups: tuple[DecisionGroup, ...]
    spent: str
    is_stale: bool
    """It is a change of a request that the code no longer makes."""


class VariantList(Record):
    original: DecisionGroup | None
    """None if the thread does not hold the reply."""
    rows: tuple[VariantRow, ...] = ()
    """Newest first."""
    shown: VariantRow | None = None
    against: VariantRow | None = None
    diff: PromptDiff | None = None
    """From `against` or the original to `shown`, if `VARIANT_CHANGE` is open."""
    arrived: int = 0
    asked: int = 0
    """Of the samples under way. 0 if there are none."""
    problem: str = ""
    """What ended the last sampling early."""


class FollowVariants(Request[VariantList]):
    call: CallPlace
    shown: str = ""
    """By default the newest."""
    against: str = ""
    folds: Folds = Folds()


class DeleteVariant(Request[None]):
    call: CallPlace
    variant: str


class UseSample(Request[Place]):
    """Gives the snapshot that the step makes with this reply, on a new branch."""

    call: CallPlace
    variant: str
    index: int


class UseTypedReply(Request[Place]):
    call: CallPlace
    reply: RevisedMessage
    """As a revision of `PromptOffer.reply`."""
