"""Free text in the workspace, such as a note or a traceback, is encrypted whenever the state is."""

from forkpoint.errors import DamagedError
from forkpoint.values.codec import Codec
from forkpoint.workspace.database import Database

UNREADABLE = "(encrypted: set LANGGRAPH_AES_KEY to the app's key)"

_FREE_TEXT = (
    ("notes", "thread", "text"),
    ("runs", "thread", "reason"),
    ("runs", "thread", "traceback"),
    ("threads", "key", "context"),
    # A run repeats its context in `configurable`, which LangGraph copies there.
    ("checkpoints", "thread", "metadata"),
)
"""Each column, after its table and that table's name for the thread's key."""
_OF_THE_SOURCE = "IN (SELECT key FROM threads WHERE source = ?)"
_IS_ENCRYPTED = "type LIKE '%+%'"


def seal(codec: Codec, text: str) -> str | bytes:
    """What to store: the text, or with a key the blob's type, a space and its bytes."""
    text = text.encode(errors="backslashreplace").decode()
    if codec.cipher is None or not text:
        return text
    kind, data = codec.dump(text)
    return f"{kind} ".encode() + data


def unseal(codec: Codec, stored: str | bytes) -> str:
    if isinstance(stored, str):
        return stored
    kind, _, data = stored.partition(b" ")
    try:
        return str(codec.fresh((kind.decode(errors="replace"), data)))
    except DamagedError:
        return UNREADABLE


def seal_plain_text(database: Database, source: str, codec: Codec) -> None:
    """Encrypt what format 1 kept plain beside encrypted checkpoints. A migration has no key to do so."""
    plain = []
    for table, thread, column in _FREE_TEXT:
        # A checkpoint that was stored plain must stay readable without the key.
        due = _IS_ENCRYPTED if table == "checkpoints" else f"{column} != ''"
        sql = f"""SELECT rowid, {column} FROM {table}
            WHERE {thread} {_OF_THE_SOURCE} AND typeof({column}) = 'text' AND {due}"""
        plain += [(table, column, row, text) for row, text in database.rows(sql, source)]
    encrypted = f"SELECT 1 FROM checkpoints WHERE thread {_OF_THE_SOURCE} AND {_IS_ENCRYPTED} LIMIT 1"
    if plain and database.rows(encrypted, source):
        with database.erasing():
            for table, column, row, text in plain:
                sql = f"UPDATE {table} SET {column} = ? WHERE rowid = ? AND {column} = ?"
                database.rows(sql, seal(codec, text), row, text)
