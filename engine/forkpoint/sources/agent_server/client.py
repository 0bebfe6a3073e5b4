"""The connection to an Agent Server: what is sent along with each request, and what a failure means."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import urlsplit

import httpx
from langgraph_sdk import get_sync_client

from forkpoint.errors import ForkpointError
from forkpoint.sources.loopback import spellings
from forkpoint.values.secrets import scrub

Headers = Mapping[str, str] | Iterable[str] | None
"""By name, or as lines like `Authorization: Bearer ...`."""

_KEY = "x-api-key"
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _parsed(headers: Headers) -> dict[str, str]:
    if isinstance(headers, Mapping):
        lines = [f"{name}:{value}" for name, value in headers.items()]
    else:
        lines = [headers] if isinstance(headers, str) else [*(headers or ())]
    found = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.lstrip("\ufeff").partition(":"))
        if not (colon and _NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            # The text is not repeated, since it is likely to hold a key.
            raise ForkpointError('A header is one line of ASCII text, as in "Authorization: Bearer TOKEN".')
        found[name.lower()] = value
    return found


def _addresses(url: str) -> list[str]:
    """The address without a password, under each name of its host."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError as error:
        raise ForkpointError(f"That is not an Agent Server's address: {scrub(str(error))}.") from None
    names = [f"[{name}]" if ":" in name else name for name in spellings(host)]
    places = [f"{name}:{port}" if port else name for name in names]
    as_typed = parts.netloc.rpartition("@")[2]
    return [f"{parts.scheme}://{place}{parts.path.rstrip('/')}" for place in (*places, as_typed)]


class Client:
    def __init__(self, url: str, headers: Headers = None) -> None:
        *names, self.label = _addresses(url)
        self.identity = names[0]
        self.former_identities = tuple(dict.fromkeys(n for n in (*names, self.label) if n != self.identity))
        sent = _parsed(headers)
        # Left to itself, the SDK would send LANGSMITH_API_KEY to whatever address was typed.
        key = sent.pop(_KEY, None) or os.environ.get("LANGGRAPH_API_KEY", "").strip().strip("\"'")
        self._secrets = [key, *sent.values()]
        with self.explained():
            self.sdk = get_sync_client(url=url, api_key=key or None, headers=sent, timeout=(5, 30, 30, 5))

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
            cause = scrub(" ".join(str(error).split()), self._secrets)[:200].rstrip(".")
            if status_of(error) in (401, 403):
                raise ForkpointError(
                    f"{self.label} refused the request: {cause}. Set LANGGRAPH_API_KEY, "
                    'or pass the header that it needs, as in --header "Authorization: Bearer TOKEN".'
                ) from None
            raise ForkpointError(
                f"{self.label} did not answer as an Agent Server: {cause}. Check the address."
            ) from None

    def close(self) -> None:
        self.sdk.close()


def status_of(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
