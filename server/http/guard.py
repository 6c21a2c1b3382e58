"""What every request passes first: Host, Origin, who is asking, and how much they send."""

import json
from contextlib import suppress
from hashlib import sha256
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...scheduler.access import tokens
from ...scheduler.errors import StoreError, shown
from ...scheduler.services import Services
from ...scheduler.store.records import Token
from ...scheduler.worker import Worker
from ..sizes import TOO_MANY_VALUES, has_too_many_values

TOKEN = "wakeloop.token"
LONGEST_BODY_BYTES = 1024 * 1024
KNOWN_TOKEN_SECONDS = 1
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Denied(Exception):
    def __init__(self, status: int, detail: str) -> None:
        self.status, self.detail = status, detail


def session_cookie(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one machine need two names."""
    return f"wakeloop_{request.url.port or 0}"


def _host_name(authority: str) -> str | None:
    try:
        parts = urlsplit(f"//{authority}")
        return parts.hostname if parts.netloc == authority and "@" not in authority and parts.port != -1 else None
    except ValueError:
        return None


class Guard:
    def __init__(self, app: ASGIApp, mcp: ASGIApp, s: Services, reader: Worker, url: str) -> None:
        self._app, self._mcp, self._reader = app, mcp, reader
        self._last_valid: dict[bytes, Token] = {}
        self._hosts = {*_LOOPBACK, urlsplit(url).hostname, *map(_host_name, s.settings.allowed_hosts)} - {None}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, to_mcp = Request(scope), scope["path"].rstrip("/") == "/mcp"
        try:
            self._check_site(request)
            body = await _whole_body(request, receive)
            if to_mcp or scope["path"].startswith("/api"):
                scope[TOKEN] = await self._authorise(request, to_mcp, to_mcp and _is_harmless(body))
        except (Denied, StoreError) as error:
            denied = error if isinstance(error, Denied) else Denied(503, "The store cannot be reached. Try again.")
            challenge = {"www-authenticate": "Bearer"} if denied.status == 401 else {}
            return await JSONResponse({"detail": denied.detail}, denied.status, challenge)(
                scope, receive, send_with_headers
            )
        return await (self._mcp if to_mcp else self._app)(scope, _replaying(body, receive), send_with_headers)

    def _check_site(self, request: Request) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if _host_name(host) not in self._hosts:
            raise Denied(
                421, f"Host {shown(host)} is not this server. If it is, add it to allowed_hosts in config.toml."
            )
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise Denied(403, f"Origin {shown(origin)} is another site, and no other site may call this server.")

    async def _authorise(self, request: Request, to_mcp: bool, harmless: bool) -> Token:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        token = None
        if scheme.lower() == "bearer":
            token = await self._verify(secret.strip(), harmless)
        elif not to_mcp and (session := request.cookies.get(session_cookie(request))):
            # SameSite does not keep out other ports of this machine, so a change must name its origin.
            if request.method not in ("GET", "HEAD") and "origin" not in request.headers:
                raise Denied(403, "A change made with a cookie needs an Origin header. Programs should use a token.")
            token = await self._reader.call(
                tokens.verify_session, session, request.headers.get("wakeloop-page-key", "")
            )
        if token is None:
            raise Denied(401, "Send `Authorization: Bearer TOKEN` with a token from `wakeloop token create NAME`.")
        if token.repo and not to_mcp:
            raise Denied(403, "This token is limited to one repo, and reaches only /mcp.")
        return token

    async def _verify(self, secret: str, harmless: bool) -> Token | None:
        """While the store is slow, a token that was valid still gets the answers that touch no job."""
        key = sha256(secret.encode(errors="replace")).digest()
        known = self._last_valid.get(key) if harmless else None
        with anyio.move_on_after(KNOWN_TOKEN_SECONDS if known else None):
            if token := await self._reader.call(tokens.verify, secret, "token"):
                self._last_valid[key] = token
            else:
                self._last_valid.pop(key, None)
            return token
        return known


def _is_harmless(body: bytes) -> bool:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return len(body) < 4096 and json.loads(body)["method"] in ("ping", "tools/list", "server/discover")
    return False


async def _whole_body(request: Request, receive: Receive) -> bytes:
    too_long = Denied(413, f"The body is over the limit of {LONGEST_BODY_BYTES} bytes. Send less.")
    declared = request.headers.get("content-length", "0")
    if len(declared) > 10 or (declared.isdigit() and int(declared) > LONGEST_BODY_BYTES):
        raise too_long
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Denied(400, "The request was cut short.")
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > LONGEST_BODY_BYTES:
            raise too_long
    if has_too_many_values(bytes(body)):
        raise Denied(413, TOO_MANY_VALUES)
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
