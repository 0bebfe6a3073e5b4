"""How a store rules threads out of a search without decoding them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from forkpoint.pregel import layout
from forkpoint.sources.rows import Blob

LARGEST_CLUE = 2**18
METADATA = "__metadata__"
"""The channel of a clue that is no write, but a root checkpoint's metadata that passed."""
_CONTROL = ", ".join(f"'{channel}'" for channel in sorted(layout.CONTROL))
_SAME_STEP = "thread_id = w.thread_id AND checkpoint_ns = w.checkpoint_ns AND checkpoint_id = w.checkpoint_id"


def failed_at_sql(checkpoints: str, writes: str) -> str:
    """`Clue.metadata` of the write `w`, in the SQL that SQLite and PostgreSQL share."""
    return f"""CASE WHEN channel = '{layout.ERROR}' AND task_id != '{layout.NULL_TASK}' AND NOT EXISTS (
            SELECT 1 FROM {writes} WHERE {_SAME_STEP} AND task_id = w.task_id AND channel NOT IN ({_CONTROL}))
        THEN (SELECT metadata FROM {checkpoints} WHERE {_SAME_STEP}) END"""


class Sieve(NamedTuple):
    """Bytes pass if, with their ASCII letters in lower case, they hold one spelling of every piece."""

    pieces: tuple[tuple[bytes, ...], ...]

    @classmethod
    def of(cls, pieces: Iterable[Iterable[bytes]]) -> "Sieve":
        return cls(tuple(tuple(sorted({each.lower() for each in piece})) for piece in pieces))

    def passes(self, data: bytes) -> bool:
        lowered = data.lower()
        for piece in self.pieces:
            for spelling in piece:
                # Looking for one byte is far quicker, and rules out most spellings of a number.
                if spelling[0] in lowered and spelling[-1] in lowered and spelling in lowered:
                    break
            else:
                return False
        return True

    @property
    def passes_none(self) -> bool:
        """A write of None has no bytes. Inside a value it is this one."""
        return self.passes(b"\xc0")


class Clue(NamedTuple):
    """A write that passed, or that the store cannot look into. With no blob, the thread must be read."""

    thread: str
    channel: str = ""
    blob: Blob | None = None
    is_taken: bool = False
    """It is a task's, and the next checkpoint is the end of that task's step."""
    metadata: dict[str, Any] | None = None
    """For the error of a task that never finished, that of the checkpoint that it ran from."""
