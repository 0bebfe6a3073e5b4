"""Recognises keys and passwords, so that they are neither stored nor shown."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

MASK = "••••••"

_SECRET_NAME = re.compile(
    r"(^|_)(api_?key|passw(or)?d|pwd|passphrase|secret|authorization|credentials?|cookie|bearer|jwt)(_|$)"
    r"|(^|_)(token|auth)$|(^|_)(access|aes|encryption|private|signing)_key$"
)
_ANY_KEY = re.compile(r"(?!.*(cache|idempotency|partition)).*key", re.IGNORECASE)
"""Such a name is a secret's only if its value is long and has no spaces."""
_SECRET_TEXT = re.compile(
    r"(?<=://)(?P<user>[^/\s:@]*:)[^/\s]+(?=@)|(?P<name>\bpassword\s*=\s*)('[^']*'|[^\s&]+)"
    r"|\b(sk|tvly|lsv2)[-_][\w-]{16,}|\bBearer\s+[\w.~+/-]{8,}",
    re.IGNORECASE,
)


@functools.lru_cache(4096)
def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", name.strip()).lower()
    return bool(_SECRET_NAME.search(words))


def is_secret(name: object, value: Any) -> bool:
    if hasattr(value, "get_secret_value"):
        return True
    if value is None or isinstance(value, bool):
        return False
    if is_secret_name(str(name)) or not isinstance(value, str):
        return is_secret_name(str(name))
    looks_like_a_key = len(value) >= 16 and " " not in value and _ANY_KEY.fullmatch(str(name))
    return bool(looks_like_a_key or _SECRET_TEXT.search(value))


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
    if not text:
        return text
    for secret in (*known, *(v for k, v in os.environ.items() if "PWD" not in k and is_secret(k, v))):
        if len(secret) >= 8:
            text = text.replace(secret, MASK)
    return _SECRET_TEXT.sub(lambda found: (found["user"] or found["name"] or "") + MASK, text)
