"""The user's values as text, cut to what `Folds` asks for. A `part` is the name by which to ask for more."""

from typing import TypeAlias

from forkpoint.service.records import Record

RAW_TEXT = "raw text"
"""The part that, when open, turns Markdown off in all messages."""
LONGEST_TEXT = 3000


class Excerpt(Record):
    """The start of a text."""

    text: str
    part: str = ""
    hidden: int = 0
    """How many characters follow."""


class ValueRow(Record):
    key: str
    part: str
    path: str
    """From the tree's root, as in `messages[1].content`."""
    text: Excerpt
    """A value without parts; or a closed one in brief."""
    kind: str = ""
    """The type and size of a value that has parts. Empty for any other."""
    is_list: bool = False
    inside: "ValueTree | None" = None
    """Its parts, if it is open."""


class ValueTree(Record):
    part: str
    rows: tuple[ValueRow, ...]
    hidden: int = 0


class CallText(Record):
    """A tool call."""

    name: str
    arguments: Excerpt
    id: str = ""


class ContentBlock(Record):
    """Content of a message that is not its text."""

    kind: str
    text: Excerpt
    """For an image, all of a `data:` address, or the start of any other."""


class MessageCard(Record):
    part: str
    role: str
    text: Excerpt
    name: str = ""
    failed: bool = False
    is_markdown: bool = True
    blocks: tuple[ContentBlock, ...] = ()
    calls: tuple[CallText, ...] = ()
    details: ValueTree | None = None
    """All its fields, if they are open."""


MessageOrTree: TypeAlias = MessageCard | ValueTree


class WordRun(Record):
    kind: str
    """`same`, `removed` or `added`."""
    text: Excerpt
    end: str = ""
    """How a long run that stays the same ends, after a gap."""


class WordDiff(Record):
    part: str
    runs: tuple[WordRun, ...]
    hidden: int = 0


class ValueChange(Record):
    kind: str
    """`added`, `removed`, `changed` or `moved`."""
    path: str
    before: MessageOrTree | Excerpt | None = None
    after: MessageOrTree | Excerpt | None = None
    """For something moved, both are positions."""
    words: WordDiff | None = None
    """Stands for `before` and `after` where both are prose."""
    is_in_state: bool = True
    """False for what was removed, and for input that still waits."""


class ChangeList(Record):
    changes: tuple[ValueChange, ...] = ()
    hidden: int = 0
    part: str = "changes"
