"""Recognises keys and passwords, so that they are neither stored nor shown."""

import dataclasses
import functools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

MASK = "••••••"
LEFT_OUT = "forkpoint_left_out"
"""In stored metadata, the names of the secrets that it had."""

_STRUCTURE = ("parents", "counters_since_delta_snapshot", LEFT_OUT)
"""Namespaces and channels are named by the user, and `session_key` is a fine name for either."""
_SHORTEST_IN_TEXT = 8
"""A shorter secret is masked only as a whole word, or it would take pieces out of other words."""
_SHORTEST = 4
_DEEPEST = 20
_sent: deque[str] = deque(maxlen=256)
"""The latest keys that model requests have carried."""

_SECRET_NAME = re.compile(
    r"(^|_)(api_?keys?|passw(or)?ds?|pwd|passphrase|secrets?|authorization|credentials?|cookies?|bearer|jwt)"
    r"(_|$)|(^|_)(token|auth)$|(^|_)(access|aes|encryption|private|signing)_keys?$"
)
_ABOUT_A_SECRET = re.compile(
    r"(.*_)?(max|maximum|min|minimum|num|total|per|eos|bos|pad|unk|sep|stop)"
    r"(_(new|input|output|prompt|completion|context))?_token"
    r"|.*_(count|length|limit|size|ttl|timeout|algorithm|policy|enabled|required)"
)
"""A model's tokens, or a setting about secrets. As with `_ANY_KEY`, only the value can make it a secret."""
_ANY_KEY = re.compile(r".*keys?")
"""Such a name is a secret's only if its value is long and has no spaces, and it is no `_IDENTIFIER`."""
_IDENTIFIER = re.compile(
    r".*(cache|idempotency|partition).*|(.*_)?(tenant|customer|org|organi[sz]ation|company|team|project"
    r"|workspace|thread|conversation|routing|shard|sort|primary|foreign|lookup|object|row|group|dedupe?"
    r"|issue|document|namespace|state|input|output|memory|prompt|template|public)_?keys?"
)
_SECRET_TEXT = re.compile(
    r"(?<=://)(?P<user>[^/\s:@]*:)[^/\s]+(?=@)|(?P<name>\bpassword\s*=\s*|[?&](api[_-]?key|access_token)=)"
    r"('[^']*'|[^\s&'\"]+|\"[^\"]*\")|\b(sk|tvly|lsv2)[-_][\w-]{16,}|(?P<scheme>\bBearer\s+)[\w.~+/-]{8,}"
    r"|\b(?-i:AIza[\w-]{35}|(gh[pousr]|hf|gsk)_[A-Za-z0-9]{30,}|(github_pat_|xox[abprs]-)[\w-]{20,})",
    re.IGNORECASE,
)
_NAMED_TEXT = re.compile(
    r"(?P<lead>(?<![\w-])(?P<name>[\w-]{3,60})[\\'\"]*\s*[:=]\s*[\\'\"]*((Basic|Token) )?)"
    r"(?=[A-Za-z_~+/-]*\d)[\w~+/-]{16,}[\w.~+/=-]*"
)
"""A long word with a digit, after a name, as in a header or a URL that an error repeats."""


@functools.lru_cache(4096)
def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", name.strip()).lower()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(_words(name)))


def _is_wrapped(value: Any) -> bool:
    return hasattr(type(value), "get_secret_value")


def _is_secret_whole(name: str, value: Any) -> bool:
    """Whether all of the value is secret, and not only a piece of its text."""
    if value is None or isinstance(value, bool):
        return False
    if _is_wrapped(value):
        return True
    if is_secret_name(name):
        if not _ABOUT_A_SECRET.fullmatch(_words(name)):
            return True
    elif not _ANY_KEY.fullmatch(_words(name)) or _IDENTIFIER.fullmatch(_words(name)):
        return False
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, str) and len(item) >= 16 and " " not in item for item in items)


def is_secret(name: object, value: Any) -> bool:
    return _is_secret_whole(str(name), value) or (isinstance(value, str) and bool(_SECRET_TEXT.search(value)))


def _parts(value: Any) -> Mapping[Any, Any] | list[Any] | None:
    """What plain data holds, by name or by position. None for anything else."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [*value]
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    is_model = hasattr(type(value), "__pydantic_fields__") or hasattr(type(value), "__fields__")
    if is_model or isinstance(value, SimpleNamespace):
        return {**vars(value), **(getattr(value, "__pydantic_extra__", None) or {})}
    return None


def without_secrets(value: Any, mask: str | None = None) -> Any:
    """A copy with each secret left out, or replaced by `mask`. Objects with fields become dicts."""
    parts = _parts(value)
    if isinstance(parts, Mapping):
        return {
            name: mask if is_secret(name, item) else without_secrets(item, mask)
            for name, item in parts.items()
            if mask or not is_secret(name, item)
        }
    if parts is None:
        return value
    items = [(mask or "") if is_secret("", item) else without_secrets(item, mask) for item in parts]
    # A set that holds no secret stays one, so that it is not stored as if it had been a list.
    return items if isinstance(value, list | tuple) or items != parts else value


def masked_request(value: Any, name: str = "") -> Any:
    """The JSON of a model request's settings, with `MASK` for each key and for each header's value.

    A JSON schema stays as it is: a property named `token` describes a secret, and is none.
    """
    if isinstance(value, Mapping) and isinstance(value.get("properties"), Mapping) and "type" in value:
        return value
    if isinstance(value, Mapping) and _words(name).endswith("headers"):
        return dict.fromkeys(value, MASK)
    if value not in ("", [], {}) and _is_secret_whole(name, value):
        return MASK
    if isinstance(value, Mapping):
        return {key: masked_request(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked_request(item) for item in value]
    return _without_secret_text(value) if isinstance(value, str) else value


def _loses_a_secret(name: object, value: Any) -> bool:
    parts = _parts(value)
    named = parts.items() if isinstance(parts, Mapping) else [("", item) for item in parts or ()]
    return (is_secret(name, value) and value != "") or any(_loses_a_secret(*each) for each in named)


def left_out(values: Mapping[str, Any]) -> list[str]:
    """The names whose values are not stored whole. Stored metadata remembers those that it had."""
    noted = values.get(LEFT_OUT)
    found = [
        name for name, value in values.items() if name not in _STRUCTURE and _loses_a_secret(name, value)
    ]
    return sorted({*map(str, found), *map(str, noted if isinstance(noted, list) else ())})


def storable_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = without_secrets(metadata)
    kept |= {name: metadata[name] for name in _STRUCTURE if name in metadata}
    # LangGraph up to 0.2 kept each node's output under `writes`, which no run needs.
    if kept != metadata and (names := [name for name in left_out(metadata) if name != "writes"]):
        kept[LEFT_OUT] = names
    return kept


def _texts(name: str, value: Any, is_within_a_secret: bool, seen: set[int], depth: int) -> Iterator[str]:
    is_whole = is_within_a_secret or _is_secret_whole(name, value)
    if _is_wrapped(value):
        name, value = "", value.get_secret_value()
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    if isinstance(value, str):
        # Credentials also have fields such as `type: basic`.
        if is_whole and (not name or len(value) >= 16 or is_secret_name(name) or not is_within_a_secret):
            yield value
        for found in _SECRET_TEXT.finditer(value):
            secret = found[0].removeprefix(_lead(found)).strip("'\"")
            yield from (secret, unquote(secret))
    elif id(value) not in seen and depth < _DEEPEST:
        seen.add(id(value))
        parts = _parts(value)
        if parts is None and not callable(value) and not is_within_a_secret:
            # Any other object, such as a client, holds much that is not secret, whatever it is called.
            parts, is_whole, depth = _attributes(value), False, max(depth, _DEEPEST - 3)
        named = parts.items() if isinstance(parts, Mapping) else [("", item) for item in parts or ()]
        for key, item in [*named]:
            yield from _texts(str(key), item, is_whole, seen, depth + 1)


def _attributes(value: Any) -> dict[str, Any]:
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})


def secrets_in(value: Any) -> list[str]:
    """The secret texts inside settings or metadata, whatever holds them, for `scrub`."""
    if isinstance(value, Mapping):
        value = {name: item for name, item in value.items() if name not in _STRUCTURE}
    return [text for text in dict.fromkeys(_texts("", value, False, set(), 0)) if len(text) >= _SHORTEST]


@functools.lru_cache(1)
def _secrets_among(variables: tuple[tuple[str, str], ...]) -> list[str]:
    found = secrets_in({name: value for name, value in variables if "PWD" not in name})
    return [text for text in found if len(text) >= _SHORTEST_IN_TEXT]


def secrets_in_environment() -> list[str]:
    return [*_secrets_among((*os.environ.items(),))]


def note_sent(keys: Iterable[str]) -> None:
    """A client's key may be in no setting and no variable, and a provider's error may repeat it."""
    for key in keys:
        # A shorter one is a local server's placeholder, such as `ollama`.
        if len(key) >= 16 and key not in [*_sent]:
            _sent.append(key)


def _lead(found: re.Match[str]) -> str:
    """What comes before the secret in a match of `_SECRET_TEXT`."""
    return found["user"] or found["name"] or found["scheme"] or ""


def mask_known(text: str, known: Iterable[str]) -> str:
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) >= _SHORTEST_IN_TEXT:
            # An error's `repr` escapes backslashes and line breaks.
            text = text.replace(secret, MASK).replace(repr(secret)[1:-1], MASK)
        elif len(secret) >= _SHORTEST and secret in text:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return text


def _masked_if_secret(found: re.Match[str]) -> str:
    is_in_url = found["name"] == "key" and found.string[: found.start()].endswith(("?", "&"))
    return found["lead"] + MASK if is_in_url or is_secret_name(found["name"]) else found[0]


def _without_secret_text(text: str) -> str:
    return _NAMED_TEXT.sub(_masked_if_secret, _SECRET_TEXT.sub(lambda found: _lead(found) + MASK, text))


def scrub(text: str, known: Iterable[str] = ()) -> str:
    """Mask secrets in free text, such as an error that repeats a URL or a key."""
    if not text:
        return text
    return _without_secret_text(mask_known(text, [*known, *_sent, *secrets_in_environment()]))
