"""The Events extension: `prompt.due`, by stream and by poll, with replay by cursor."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
import mcp_types as types
from mcp import MCPError, Method
from mcp.server import Server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from ...hosts.base.host import NoPush
from ...scheduler.delivery import outbox, outcomes, turns
from ...scheduler.delivery.replay import replay
from ...scheduler.errors import shown
from ...scheduler.ports.delivery import EVENTS_ROUTE, Delivery, DueEvent
from ...scheduler.reports.shapes import DueEventResult
from ...scheduler.reports.views import event_view
from ...scheduler.services import Services, atomic
from ...scheduler.time.durations import MINUTE, SECOND
from ...tools.tool import Call
from .connection import Connection, ConnectionOf, Context

EXTENSION = "io.modelcontextprotocol/events"
EVENT = "prompt.due"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
NOT_FOUND = -32023
MOST_PER_POLL = 100
LONGEST_POLL_GAP = 5 * SECOND

STREAMING = Delivery(EVENTS_ROUTE, wakes=True, note="The host streams prompt.due events.", replays=True)
POLLING = Delivery(EVENTS_ROUTE, wakes=True, note="The host polls for prompt.due events.", replays=True)


class SubscribeParams(types.RequestParams):
    name: str
    arguments: dict[str, Any] | None = None
    cursor: str | None = None
    max_age_ms: int | None = Field(None, ge=0, le=2**53)
    max_events: int | None = Field(None, ge=1)
    heartbeat_ms: int | None = None


class _Fields(BaseModel):
    model_config = ConfigDict(extra="allow")


@dataclass
class _Reader:
    """One subscriber's place in its conversation's stream."""

    call: Call
    position: int
    since: int = 0
    truncated: bool = False
    end: int = 0

    @property
    def cursor(self) -> str:
        return f"{_stream_name(self.call)}-{self.position}"

    def read(self, s: Services, limit: int | None = None) -> list[DueEvent]:
        """The next events. Positions that were pruned, aged out or deleted are passed over as a gap."""
        self.end = _last_position(s, self.call)
        limit = limit or max(1, self.end - self.position)
        events = replay(s, self.call.who.id, STREAMING, self.position, self.since, limit)
        reached = events[-1].position or self.end if len(events) == limit else self.end
        self.truncated |= reached - self.position > len(events)
        self.position = reached
        return events

    def occurrence(self, event: DueEvent) -> dict[str, Any]:
        return {"eventId": event.run, "name": EVENT, "timestamp": event.due, "data": event_view(event)}


@dataclass
class _Stream:
    context: Context
    reader: _Reader
    delivery: Delivery = STREAMING
    ready: bool = True
    superseded: anyio.Event = field(default_factory=anyio.Event)

    async def send(self, event: DueEvent) -> None:
        self.reader.position = event.position or self.reader.position
        await self.notify("event", **self.reader.occurrence(event))

    async def notify(self, kind: str, **fields: Any) -> None:
        fields = {"cursor": self.reader.cursor, "_meta": {SUBSCRIPTION_ID: self.context.request_id}, **fields}
        # What a closed stream loses is replayed from the client's cursor; sending it anew would repeat it.
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self.context.session.notify(Method(f"notifications/events/{kind}", _Fields), _Fields(**fields))


def _stream_name(call: Call) -> str:
    return f"{zlib.crc32(call.who.id.encode()):08x}"


def _last_position(s: Services, call: Call) -> int:
    return s.store.conversations.get(call.who.id).last_position


@atomic
def _take_into_stream(s: Services, conversation: str, ready: bool) -> int:
    batch = outbox.take(s, conversation, POLLING, ready=ready)
    if batch.events:
        outcomes.sent(s, batch.runs)
    return batch.check_at


def _require_modern(context: Context) -> None:
    if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        raise MCPError(types.METHOD_NOT_FOUND, "Events need protocol 2026-07-28 or later. Use CronWait.")


async def _subscribe(connection: Connection, context: Context, params: SubscribeParams) -> _Reader:
    _require_modern(context)
    if params.name != EVENT:
        raise MCPError(NOT_FOUND, f"Unknown event {shown(params.name)}. The only one is {EVENT}.", {"kind": "event"})
    if params.arguments:
        raise MCPError(types.INVALID_PARAMS, f"{EVENT} takes no arguments; got {shown(list(params.arguments))}.")
    call = await connection.begin_call(context, {}, to_receive=True)
    end = await call.worker.call(_last_position, call)
    if params.cursor is None:
        return _Reader(call, end)
    stream, _, position = params.cursor.partition("-")
    if stream != _stream_name(call) or not (position.isascii() and position.isdigit()) or int(position[:18]) > end:
        return _Reader(call, end, truncated=True)
    since = 0 if params.max_age_ms is None else call.services.clock.now() - params.max_age_ms
    return _Reader(call, int(position[:18]), since)


def serve_events(server: Server[Any], connection_of: ConnectionOf) -> None:
    async def list_events(context: Context, params: types.PaginatedRequestParams) -> dict[str, Any]:
        _require_modern(context)
        event: dict[str, Any] = {
            "name": EVENT,
            "description": "A scheduled prompt is due. Start one turn with its text.",
            "delivery": ["push", "poll"],
            "inputSchema": {"type": "object", "properties": {}, "additionalProperties": False},
            "payloadSchema": TypeAdapter(DueEventResult).json_schema(),
        }
        return {"events": [event]}

    async def poll(context: Context, params: SubscribeParams) -> dict[str, Any]:
        connection = connection_of(context)
        reader = await _subscribe(connection, context, params)
        s, worker, conversation = reader.call.services, reader.call.worker, reader.call.who.id
        connection.subscriptions.setdefault(conversation, NoPush(POLLING))
        # With no cursor, a poll starts from now and carries nothing, so waiting runs stay for the next one.
        check_at = await worker.call(_take_into_stream, conversation, params.cursor is not None)
        events = await worker.call(reader.read, min(params.max_events or MOST_PER_POLL, MOST_PER_POLL))
        connection.engine.recheck(conversation)
        return {
            "events": [reader.occurrence(event) for event in events],
            "cursor": reader.cursor,
            "truncated": reader.truncated,
            "hasMore": reader.position < reader.end,
            "nextPollMs": max(SECOND, min(check_at - s.clock.now(), LONGEST_POLL_GAP)),
        }

    async def stream(context: Context, params: SubscribeParams) -> dict[str, Any]:
        connection = connection_of(context)
        reader = await _subscribe(connection, context, params)
        conversation, clock = reader.call.who.id, reader.call.services.clock
        heartbeat_ms = min(max(params.heartbeat_ms or 30 * SECOND, SECOND), 5 * MINUTE)
        route, start = _Stream(context, reader, ready=False), reader.position
        # A prompt starts one turn, so it goes to one stream: the newest.
        if isinstance(previous := connection.subscriptions.get(conversation), _Stream):
            previous.superseded.set()
        connection.subscriptions[conversation] = route
        try:
            reader.call.worker.post(turns.doubt_busy, conversation)
            missed = await reader.call.worker.call(reader.read)
            end, reader.position = reader.position, start if missed else reader.position
            await route.notify("active", truncated=reader.truncated, heartbeatMs=heartbeat_ms)
            for event in missed:
                await route.send(event)
            reader.position, route.ready = end, True
            connection.engine.recheck(conversation)
            while not route.superseded.is_set():
                beat_at = clock.now() + heartbeat_ms
                await clock.wait(beat_at, route.superseded)
                if not (connection.engine.courier.owns(conversation) or route.superseded.is_set()):
                    break  # Another process delivers now. Ending the stream has a client that is still here reconnect.
                await route.notify("heartbeat")
        finally:
            if connection.subscriptions.get(conversation) is route:
                del connection.subscriptions[conversation]
                connection.engine.recheck(conversation)
        return {"_meta": {SUBSCRIPTION_ID: context.request_id}}

    server.extensions[EXTENSION] = {}
    server.add_request_handler("events/list", types.PaginatedRequestParams, list_events)
    server.add_request_handler("events/poll", SubscribeParams, poll)
    server.add_request_handler("events/stream", SubscribeParams, stream)
