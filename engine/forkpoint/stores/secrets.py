"""Recognises keys and passwords, so that they are neither stored nor shown."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

MASK = "••••••"

_SECRET_NAME = re.compile(
    r"(^|_)(api_?key|passw(or)?d|pwd|passphrase|secret|authorization|credentials?|cookie|bearer|jwt)(_|$)"
    r"|(^|_)(token|auth)$|_key$"
)
_OTHER_KEYS = re.compile(
    r"(cache|custom|foreign|group|idempotency|input|lookup|memory|messages|output|partition|routing|sort)_key"
)
_SECRET_TEXT = re.compile(
    r"(?<=://)(?P<user>[^/\s:@]*:)[^/\s]+(?=@)|(?P<name>\bpassword\s*=\s*)('[^']*'|[^\s&]+)"
    r"|\b(sk|tvly|lsv2)[-_][\w-]{16,}|\bBearer\s+[\w.~+/-]{8,}",
    re.IGNORECASE,
)


def is_secret_name(name: object) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", str(name).strip()).lower()
    return bool(_SECRET_NAME.search(words)) and not _OTHER_KEYS.fullmatch(words)


def is_secret(name: object, value: Any) -> bool:
    if hasattr(value, "get_secret_value"):
        return True
    if value is None or isinstance(value, bool):
        return False
    return is_secret_name(name) or (isinstance(value, str) and bool(_SECRET_TEXT.search(value)))


def without_secrets(value: Any, mask: str | None = None) -> Any:
    """A copy with each secret left out, or replaced by `mask`."""
    if isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type)):
        value = vars(value) if hasattr(value, "__dict__") else dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return {
            name: mask if is_secret(name, item) else without_secrets(item, mask)
            for name, item in value.items()
            if mask or not is_secret(name, item)
        }
    if isinstance(value, list | tuple):
        return [(mask or "") if is_secret("", item) else without_secrets(item, mask) for item in value]
    return value


def storable_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Namespaces and channels are named by the user, and `session_key` is a fine name for either."""
    structure = {k: v for k, v in metadata.items() if k in ("parents", "counters_since_delta_snapshot")}
    kept: dict[str, Any] = without_secrets(metadata)
    return kept | structure


def secrets_in(value: Any) -> list[str]:
    """The secret texts inside settings, for `scrub`."""
    if not isinstance(value, Mapping):
        return secrets_in(vars(value)) if hasattr(value, "__dict__") else []
    found: list[str] = []
    for name, item in value.items():
        if isinstance(item, str):
            found += [item] if is_secret(name, item) else []
        elif isinstance(item, Mapping):
            found += secrets_in(item)
    return found


def scrub(text: str, known: Iterable[str] = ()) -> str:
    """Mask secrets in free text, such as an error that repeats a URL or a key."""
    for secret in (*known, *(v for k, v in os.environ.items() if k != "PWD" and is_secret_name(k))):
        if len(secret) >= 8:
            text = text.replace(secret, MASK)
    return _SECRET_TEXT.sub(lambda found: (found["user"] or found["name"] or "") + MASK, text)
