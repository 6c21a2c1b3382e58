"""One MCP client's state: which host it is, and the routes that speak over its connection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp_types import LoggingLevel, LoggingMessageNotification, LoggingMessageNotificationParams, RequestId
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ..hosts.catalog import host_class
from ..hosts.host import Host, NoPush, Surroundings
from ..scheduler import outbox, turns
from ..scheduler.engine import Engine
from ..scheduler.outbox import LOG_ROUTE, WAIT_ROUTE
from ..scheduler.ports import Delivery, DueEvent, Route
from ..tools.tool import Call

Context = ServerRequestContext[Any]

_LEVELS = get_args(LoggingLevel)
_NOT_SUBSCRIBED = NoPush(
    Delivery(
        WAIT_ROUTE,
        wakes=False,
        note="This host cannot be woken: it has not subscribed to prompt.due events. Call CronWait to get due prompts.",
    )
)


@dataclass(frozen=True)
class LogRoute:
    session: ServerSession
    ready: bool
    delivery: Delivery = field(
        default=Delivery(
            LOG_ROUTE,
            wakes=False,
            note="Due prompts are sent as log notifications, which most hosts never show to the model, so they "
            "cannot wake an idle agent. Call CronWait to get them.",
        )
    )

    async def send(self, events: Sequence[DueEvent]) -> None:
        for event in events:
            params = LoggingMessageNotificationParams(level="notice", logger="wakeloop", data=event.payload())
            await self.session.send_notification(LoggingMessageNotification(params=params))


class Connection:
    def __init__(self, engine: Engine, here: Surroundings) -> None:
        self.engine = engine
        self.subscriptions: dict[str, Route] = {}
        """The Events route of each conversation that streams or polls."""
        self._here = here
        self._host: Host | None = None
        self._default_route: Route = _NOT_SUBSCRIBED
        self._handed_over: dict[RequestId | None, tuple[str, list[str]]] = {}
        """The conversation and runs of each `CronWait` result that no later call has confirmed."""

    def greet(self, context: Context) -> Host:
        """Recognise the host on its first message after the handshake, if there is one."""
        if self._host is None:
            params = context.session.client_params
            if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                self._default_route = LogRoute(context.session, ready=True)
            name, kind = host_class(params.client_info.name if params else "unknown")
            self._host = kind(name, self.engine, self._here, self._route)
            self._host.start()
        return self._host

    def _route(self, conversation: str) -> Route:
        return self.subscriptions.get(conversation, self._default_route)

    def begin_call(self, context: Context, arguments: dict[str, Any]) -> Call:
        host = self.greet(context)
        host.observe()
        meta: Mapping[str, Any] = context.meta or {}
        who = host.open(host.conversation_of(meta, arguments), insist=True)
        for request, (conversation, runs) in list(self._handed_over.items()):
            if conversation == who.id:
                turns.acknowledge_wait(host.scheduler, conversation, runs)
                del self._handed_over[request]
        return Call(host, who)

    def handed_over(self, request: RequestId | None, conversation: str, runs: list[str]) -> None:
        if runs:
            self._handed_over[request] = conversation, runs

    def cancelled(self, request: RequestId | None) -> None:
        """A cancellation that crossed the result on the wire means that nobody read it."""
        if self._host and not self._host.cancels_finished_calls and (handed := self._handed_over.pop(request, None)):
            outbox.put_back(self.engine.scheduler, handed[1], may_have_arrived=False)

    def set_log_level(self, context: Context, level: LoggingLevel) -> None:
        host = self.greet(context)
        self._default_route = LogRoute(context.session, ready=_LEVELS.index(level) <= _LEVELS.index("notice"))
        self.engine.look_again(host.current)
