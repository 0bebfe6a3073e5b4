"""Lets only the user's own browser tab reach the server, and lets the page load nothing from elsewhere."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Components load their scripts from blobs, Graphviz is WebAssembly, and Vega compiles its expressions.
_POLICY = (
    "default-src 'self'; script-src 'self' blob: 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; font-src 'self' data:; connect-src 'self' data: blob:; "
    "worker-src 'self' blob:; frame-ancestors 'none'; form-action 'none'; base-uri 'self'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "referrer-policy": "no-referrer",
    "x-dns-prefetch-control": "off",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _new_token() -> str:
    return secrets.token_urlsafe(24)


def _same(text: str, token: str) -> bool:
    return secrets.compare_digest(text.encode(), token.encode())


@dataclass
class Access:
    host: str = "127.0.0.1"
    token: str = field(default_factory=_new_token)
    """Needed on loopback too, which every account on the machine can reach."""
    _single_use: str | None = None

    def knows(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, but never an address."""
        if is_loopback(name):
            return True
        own_names = (self.host.lower(), socket.gethostname().lower())
        return not is_loopback(self.host) and (name in own_names or _address(name) is not None)

    def is_token(self, text: str) -> bool:
        return _same(text, self.token)

    def single_use_token(self) -> str:
        """For the address that a browser is started with: other accounts can read its command line."""
        self._single_use = _new_token()
        return self._single_use

    def admits(self, text: str) -> bool:
        """Whether the token in an address earns the cookie."""
        if self._single_use and _same(text, self._single_use):
            self._single_use = None
            return True
        return self.is_token(text)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    def _foreign(self, request: HTTPConnection) -> str | None:
        """Why the request is another site's, if it is."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if "@" in host or not self._access.knows(name):
            return "Forkpoint answers only at the address that it printed when it started."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return "Forkpoint answers only its own page."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, access = HTTPConnection(scope), self._access
        refusal = self._foreign(request)
        if refusal is None:
            is_in = access.is_token(request.cookies.get(_cookie(request), ""))
            token = request.query_params.get("token") if scope["type"] == "http" else None
            if token is not None and (access.admits(token.strip()) or is_in):
                rest = request.url.remove_query_params("token").query
                response = RedirectResponse(f"./?{rest}" if rest else "./")
                response.set_cookie(_cookie(request), access.token, httponly=True, samesite="lax")
                return await response(scope, receive, send_guarded)
            if is_in:
                return await self._app(scope, receive, send_guarded)
            refusal = "Open the address, with its token, that Forkpoint printed when it started."
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await PlainTextResponse(refusal, 403)(scope, receive, send_guarded)


def _cookie(request: HTTPConnection) -> str:
    """Cookies are shared between the ports of a host, so the name tells two servers apart."""
    return f"forkpoint-{(request.scope.get('server') or ('', 0))[1]}"
