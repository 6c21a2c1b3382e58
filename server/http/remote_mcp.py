"""MCP over streamable HTTP: whose conversation each request belongs to, and when that ends."""

import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import HandlerResult
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from ...hosts.base.host import Surroundings
from ...hosts.catalog import CONVERSATION_KEYS
from ...machine.project import find_project
from ...scheduler.engine import Engine
from ...scheduler.errors import shown
from ...scheduler.services import ACCESS
from ...scheduler.store.records import Token
from ...scheduler.time.clock import NEVER
from ...scheduler.time.durations import DAY, SECOND
from ..mcp.connection import Connection, Context
from ..mcp.exchange import EXCHANGE, Exchange
from ..mcp.methods import build_server
from .guard import TOKEN
from .handles import handle_of

HEADER = "wakeloop-conversation"
HANDLE = "wakeloop.handle"
HOSTS_OWN_IDS = (*CONVERSATION_KEYS, "agent-session-id")
LONGEST_ID = 200
MOST_OPEN_PER_TOKEN = 10_000
CLOSED_AFTER_IDLE = DAY


@dataclass
class _Client:
    """One token's conversations, least recently used first, and its requests under way."""

    conversations: dict[str, tuple[Connection, int]] = field(default_factory=dict[str, tuple[Connection, int]])
    requests: dict[anyio.CancelScope, str] = field(default_factory=dict[anyio.CancelScope, str])
    """With the conversation that each one's headers name."""


async def _no_resources(context: Context, params: types.PaginatedRequestParams) -> HandlerResult:
    """Gateways and the conformance suite list resources without asking whether there are any."""
    if context.method == "resources/list":
        return types.ListResourcesResult(resources=[])
    return types.ListResourceTemplatesResult(resource_templates=[])


class RemoteMcp:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._s = engine, engine.services
        self._clients: dict[str, _Client] = {}
        self._default_project = find_project(os.getcwd())
        server = build_server(self._connection_of, remote=True)
        for method in ("resources/list", "resources/templates/list"):
            server.add_request_handler(method, types.PaginatedRequestParams, _no_resources)
        self._sessions = StreamableHTTPSessionManager(server, session_idle_timeout=CLOSED_AFTER_IDLE / SECOND)
        engine.add_chore(ACCESS, self._close_what_has_ended)

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        async with self._sessions.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        token: Token = scope[TOKEN]
        client, exchange = self._clients.setdefault(token.id, _Client()), Exchange()
        headers = Headers(scope=scope)
        session = headers.get("mcp-session-id")
        # With a user, the SDK lets only the token that opened a session use it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=token.id, scopes=[]))
        scope[EXCHANGE], started, finished = exchange, False, False

        async def watched_receive() -> Message:
            message = await receive()
            if message["type"] == "http.disconnect":
                exchange.end()
            return message

        async def watched_send(message: Message) -> None:
            nonlocal started, finished
            started = True
            finished = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)
            exchange.answered |= b'"result"' in message.get("body", b"")

        with anyio.CancelScope() as request:
            client.requests[request] = f"{token.id}:{headers.get(HEADER) or session}"
            try:
                await self._sessions.handle_request(scope, watched_receive, watched_send)
            finally:
                del client.requests[request]
                exchange.end()
        if request.cancelled_caught and not finished:
            if not started:
                await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        if scope["method"] == "DELETE" and session:
            self._close(client, f"{token.id}:{session}")

    def _connection_of(self, context: Context) -> Connection:
        request: Any = context.request
        token: Token = request.scope[TOKEN]
        meta: dict[str, Any] = dict(context.meta or {})
        names = (*map(meta.get, HOSTS_OWN_IDS), request.headers.get(HEADER), request.headers.get("mcp-session-id"))
        name, handle = next((each for each in names if isinstance(each, str) and each), None), None
        if name is None:
            name = handle = request.scope[HANDLE] = request.scope.get(HANDLE) or handle_of(context)
        if len(name) > LONGEST_ID or not name.isprintable():
            raise MCPError(
                types.INVALID_PARAMS, f"Conversation {shown(name)} is not one line of up to {LONGEST_ID} characters."
            )
        conversation, client = f"{token.id}:{name}", self._clients.setdefault(token.id, _Client())
        connection, _ = client.conversations.pop(conversation, (None, 0))
        if connection is None:
            if len(client.conversations) >= MOST_OPEN_PER_TOKEN:
                self._close(client, next(iter(client.conversations)))
            here = Surroundings(
                token.repo or self._default_project, {}, token.id, local=False, restricted=bool(token.repo)
            )
            connection = Connection(self._engine, here, conversation)
        connection.handle = handle
        client.conversations[conversation] = connection, self._s.clock.now()
        return connection

    def _close(self, client: _Client, conversation: str) -> None:
        if client.conversations.pop(conversation, None):
            self._engine.courier.detach(conversation)

    async def _close_what_has_ended(self) -> int:
        """A revoked token loses even its open streams. A conversation that nobody has used for a day closes."""
        clients = list(self._clients.items())
        valid = await self._engine.worker.call(lambda s: s.store.tokens.by_id([token_id for token_id, _ in clients]))
        for token_id, client in clients:
            revoked = token_id not in valid
            for conversation, (connection, used_at) in list(client.conversations.items()):
                if not revoked and self._s.clock.now() - used_at < CLOSED_AFTER_IDLE:
                    break
                if revoked or not (connection.is_listening(conversation) or conversation in client.requests.values()):
                    self._close(client, conversation)
            if revoked:
                for request in self._clients.pop(token_id).requests:
                    request.cancel()
        return NEVER
