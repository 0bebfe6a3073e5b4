"""How LangGraph spells a task's id and path. Its own functions for that come only with the whole runtime."""

import hashlib
import uuid

from xxhash import xxh3_128_hexdigest


def task_id(checkpoint_id: str, checkpoint_format: int, *parts: str) -> str:
    data = bytes.fromhex(checkpoint_id.replace("-", "")) + "".join(parts).encode()
    if checkpoint_format > 1:
        return str(uuid.UUID(xxh3_128_hexdigest(data)))
    return str(uuid.UUID(hashlib.sha1(data, usedforsecurity=False).hexdigest()[:32]))


def task_path(*parts: str | int) -> str:
    """Numbers are padded, so that paths sort as text."""
    return "~" + ", ".join(f"{part:010d}" if isinstance(part, int) else part for part in parts)
