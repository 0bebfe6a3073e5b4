"""The user's values as text, cut to what `Folds` asks for. A `part` is the name by which to ask for more."""

from typing import TypeAlias

from forkpoint.service.records import Record

RAW_TEXT = "raw text"
"""The part that, when open, shows all messages as raw text."""
LONGEST_TEXT = 3000


def raw_of(part: str) -> str:
    return f"{part} raw"


def tree_of(part: str) -> str:
    return f"{part} tree"


def all_of(part: str) -> str:
    return f"{part} all"


def columns_of(part: str) -> str:
    return f"{part} columns"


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
    """From the tree's root, as in `messages[1].content`. Empty inside a text, where no path leads."""
    text: Excerpt
    """A value without parts; or a closed one in brief."""
    kind: str = ""
    """The type and size of a value that opens. Empty for any other."""
    is_list: bool = False
    inside: "ValueTree | None" = None
    """Its parts, if it is open."""
    view: "View | None" = None
    """Stands for `inside` where the value has a better form, or its raw text was asked for."""
    is_shut: bool = False
    """It starts out closed, though its parts came along. See `Folds.is_whole`."""


class ValueTree(Record):
    part: str
    rows: tuple[ValueRow, ...]
    hidden: int = 0


class Prose(Record):
    text: Excerpt
    is_markdown: bool = False
    pictures: tuple["Picture", ...] = ()
    """Those that were in the text, where marks now stand for them."""


class Picture(Record):
    part: str
    about: str
    address: str = ""
    """A `data:` address of a PNG, JPEG, GIF or WebP image. Empty if it is not drawn."""
    is_held_back: bool = False
    """It is too large to send unasked. Opening `part` asks for it."""


class TableRow(Record):
    label: str
    cells: tuple[Excerpt | Picture | None, ...]
    """None where the record lacks the field."""


class Table(Record):
    part: str
    columns: tuple[str, ...]
    rows: tuple[TableRow, ...]
    hidden: int = 0
    hidden_columns: int = 0


class ChecklistItem(Record):
    text: Excerpt
    status: str
    """`pending`, `in_progress`, `completed` or `cancelled`."""
    change: str = ""
    """`added`, `removed`, or the status that it had before."""
    rest: str = ""
    """Its other fields."""


class Checklist(Record):
    part: str
    items: tuple[ChecklistItem, ...]
    hidden: int = 0


class TextLine(Record):
    kind: str
    """`same`, `removed` or `added`."""
    text: Excerpt
    old: int | None = None
    new: int | None = None
    """Its numbers, where they are known."""
    differs: tuple[int, int] = (0, 0)
    """The characters in which it differs from the line that it replaces, or that replaces it."""


class SkippedLines(Record):
    part: str
    count: int


class TextLines(Record):
    """A file, or the difference between two."""

    part: str
    lines: tuple[TextLine | SkippedLines, ...]
    hidden: int = 0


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


class RawText(Record):
    text: Excerpt
    whole: str | None
    """For copying. None for a very long text, until `all_of` its part is opened."""
    label: str = ""


class RawTexts(Record):
    texts: tuple[RawText, ...]
    """One, or one for each side of a change."""


ViewBody: TypeAlias = ValueTree | Prose | Picture | Table | Checklist | TextLines | WordDiff | RawTexts


class View(Record):
    """A value in the form that reads best, or in the one that the user has switched to."""

    part: str
    body: ViewBody
    caption: str = ""
    has_tree: bool = False
    """Opening `tree_of` its part shows it as a tree."""


class CallArgument(Record):
    name: str
    text: Excerpt
    view: View | None = None
    is_about: bool = False
    """The text only says what the value is, since a view shows it."""
    path: str = ""
    """Where it is in the state, if it is there."""


class CallText(Record):
    """A tool call in one line."""

    name: str
    arguments: tuple[CallArgument, ...] = ()
    id: str = ""


class MessageMark(Record):
    label: str
    text: str
    is_fault: bool = True


class CallCard(Record):
    part: str
    name: str
    arguments: tuple[CallArgument, ...] = ()
    hidden: int = 0
    view: View | None = None
    """The lines that it writes to a file; or its raw arguments."""
    marks: tuple[MessageMark, ...] = ()


class ContentBlock(Record):
    view: View
    label: str = ""
    """Empty for what the message says. Otherwise `reasoning`, `artifact` or the block's own type."""


class MessageCard(Record):
    part: str
    role: str
    blocks: tuple[ContentBlock, ...] = ()
    hidden: int = 0
    name: str = ""
    failed: bool = False
    is_raw: bool = False
    calls: tuple[CallCard, ...] = ()
    hidden_calls: int = 0
    answers: str = ""
    """For a result that is shown without its call, that call in brief."""
    marks: tuple[MessageMark, ...] = ()
    details: ValueTree | None = None
    """All its fields, if they are open."""


MessageOrTree: TypeAlias = MessageCard | ValueTree


class ValueChange(Record):
    kind: str
    """`added`, `removed`, `changed` or `moved`."""
    path: str
    before: MessageOrTree | View | Excerpt | None = None
    after: MessageOrTree | View | Excerpt | None = None
    """For something moved, both are positions."""
    both: View | None = None
    """Stands for `before` and `after` in a text, a file or a checklist."""
    is_in_state: bool = True
    """False for what was removed, and for input that still waits."""


class ChangeList(Record):
    changes: tuple[ValueChange, ...] = ()
    hidden: int = 0
    part: str = "changes"
