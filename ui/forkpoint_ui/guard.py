"""Lets only the user's own browser tab reach the server, and lets the page load nothing from elsewhere."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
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


@dataclass
class Access:
    host: str = "127.0.0.1"
    token: str = ""

    def listen_on(self, host: str) -> None:
        self.host, self.token = host, "" if is_loopback(host) else secrets.token_urlsafe(24)

    def knows(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, but never an address."""
        own_names = (self.host.lower(), socket.gethostname().lower())
        return is_loopback(name) or (bool(self.token) and (name in own_names or _address(name) is not None))

    def is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self.token.encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    def _refusal(self, request: HTTPConnection) -> str | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        if "@" in host or not self._access.knows(name):
            return "Forkpoint answers only at the address that it printed when it started."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return "Forkpoint answers only its own page."
        if self._access.token and not self._access.is_token(request.cookies.get(_cookie(request), "")):
            return "Open the address, with its token, that Forkpoint printed when it started."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, access = HTTPConnection(scope), self._access
        if (
            scope["type"] == "http"
            and access.token
            and access.is_token(request.query_params.get("token", ""))
        ):
            response = RedirectResponse("./")
            response.set_cookie(_cookie(request), access.token, httponly=True, samesite="lax")
            return await response(scope, receive, send_guarded)
        if (refusal := self._refusal(request)) is None:
            return await self._app(scope, receive, send_guarded)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await PlainTextResponse(refusal, 403)(scope, receive, send_guarded)


def _cookie(request: HTTPConnection) -> str:
    """Cookies are shared between the ports of a host, so the name tells two servers apart."""
    return f"forkpoint-{(request.scope.get('server') or ('', 0))[1]}"
