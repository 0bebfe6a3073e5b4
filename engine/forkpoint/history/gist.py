"""What a step means to an agent's story: who spoke, what was called, and whether anything changed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat, flaws
from forkpoint.messages.chat import ToolCall
from forkpoint.messages.flaws import Flaw
from forkpoint.pregel import layout
from forkpoint.sources.rows import Write
from forkpoint.values.codec import Codec, one_of_many
from forkpoint.values.diff import Change

SCALARS = frozenset({int, float, bool, str, type(None)})
"""Types that hold no message."""
_TOO_BIG_TO_GLANCE_AT = 2**20


class Written(NamedTuple):
    """A write, decoded once for both the summary and the gist."""

    channel: str
    size: int
    value: Any
    """With its messages still packed. `NOTHING` if it is too big, or neither state nor an answer."""


class Gist(NamedTuple):
    changes: bool = True
    """It wrote to the state."""
    speaks: bool = False
    """It changed a chat, or took an answer."""
    role: str = ""
    """That of its last message."""
    message_id: str | None = None
    """Tells a message that is written again, as by middleware or an enclosing node, from a new one."""
    calls: tuple[ToolCall, ...] = ()
    answered: tuple[str | None, ...] = ()
    """The ids of the calls whose results it brought."""
    failed_results: int = 0
    flaws: tuple[Flaw, ...] = ()


PLAIN, IDLE = Gist(), Gist(changes=False)


def decoded(writes: Iterable[Write], codec: Codec) -> list[Written]:
    found = []
    for write in writes:
        size = len(write.blob[1])
        is_read = write.channel == layout.RESUME or (
            layout.is_state(write.channel) and size <= _TOO_BIG_TO_GLANCE_AT
        )
        found.append(
            Written(write.channel, size, one_of_many(codec.packed, write.blob) if is_read else NOTHING)
        )
    return found


def of_writes(writes: Sequence[Written], codec: Codec) -> Gist:
    own = [write for write in writes if layout.is_state(write.channel)]
    gist = of_values([write.value for write in own], codec) if own else IDLE
    # `Overwrite`, or a value too big to read, changes a chat with no message to show for it.
    for channel, _, value in () if gist.speaks else writes:
        if channel == layout.RESUME or (layout.state_key(channel) == "messages" and value != []):
            return gist._replace(speaks=True)
    return gist


def of_changes(changes: Sequence[Change], codec: Codec) -> Gist:
    if not changes:
        return IDLE
    gist = of_values([change.new for change in changes if change.kind == "added"], codec)
    return gist._replace(
        speaks=gist.speaks or any(change.segments[:1] == ("messages",) for change in changes)
    )


def of_values(values: Iterable[Any], codec: Codec) -> Gist:
    said = [each for value in values if type(value) not in SCALARS for each in _ending(value, codec)]
    if not said:
        return PLAIN
    results = [message for message, _ in said if message.role == "tool"]
    replies = [stored for message, stored in said if message.role == "ai"]
    last = said[-1][0]
    return Gist(
        speaks=True,
        role=last.role,
        message_id=last.id,
        calls=tuple(call for message, _ in said for call in message.calls),
        answered=tuple(result.call_id for result in results),
        failed_results=sum(result.failed for result in results),
        flaws=tuple(flaw for reply in replies for flaw in flaws.of_message(reply)),
    )


def _ending(value: Any, codec: Codec) -> Iterator[tuple[chat.Message, Any]]:
    """The results at the end of some messages, or else the last one. A write may hold a whole chat."""
    items = value if type(value) is list and not chat.fields_of(value) else [value]
    for distance, item in enumerate(reversed(items)):
        stored = codec.thaw(item)
        message = chat.read(stored)
        if message is None or (distance and message.role != "tool"):
            return
        yield message, stored
        if message.role != "tool":
            return
