"""One MCP client's state: which host it is, and the routes that speak over its connection."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import anyio
from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp_types import LoggingLevel, LoggingMessageNotification, LoggingMessageNotificationParams, RequestId
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...hosts.base.host import Host, NoPush, Surroundings
from ...hosts.base.in_run import InRun
from ...hosts.base.remote import Remote
from ...hosts.catalog import host_class
from ...machine.jsonc import look_up
from ...scheduler.delivery import outcomes, turns
from ...scheduler.delivery.conversations import IN_A_RUN
from ...scheduler.engine import Engine
from ...scheduler.errors import Refusal
from ...scheduler.ports.delivery import LOG_ROUTE, WAIT_ROUTE, Delivery, DueEvent, Route
from ...scheduler.reports.views import event_view
from ...tools.tool import Call, View
from .elicitation import Elicitation
from .exchange import EXCHANGE, Exchange

Context = ServerRequestContext[Any]

_LEVELS = get_args(LoggingLevel)
_NOT_SUBSCRIBED = NoPush(
    Delivery(
        WAIT_ROUTE,
        wakes=False,
        note="This host cannot be woken: it has not subscribed to prompt.due events. Call CronWait to get due prompts.",
    )
)


class Unnamed(Refusal):
    """A request over HTTP that does not say whose it is."""


class _HandedOver(NamedTuple):
    conversation: str
    runs: list[str]
    trusted: bool
    """The next call proves that it arrived: a pipe loses nothing, and a task's result can be fetched again."""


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

    async def send(self, event: DueEvent) -> None:
        params = LoggingMessageNotificationParams(level="notice", logger="wakeloop", data=event_view(event))
        await self.session.send_notification(LoggingMessageNotification(params=params))


class Connection:
    def __init__(self, engine: Engine, here: Surroundings, conversation: str | None = None) -> None:
        """Over HTTP, each `conversation` has a connection of its own."""
        self.engine = engine
        self.handle: str | None = None
        """What its client must pass back, if it gave the conversation no name."""
        self.subscriptions: dict[str, Route] = {}
        """The Events route of each conversation that streams or polls."""
        self.task_results: dict[str, dict[str, Any]] = {}
        self._here, self._conversation = here, conversation
        self._host: Host | None = None
        self._default_route: Route = _NOT_SUBSCRIBED
        self._handed_over: dict[RequestId | None, _HandedOver] = {}
        """Each `CronWait` result that no later call has confirmed."""

    def greet(self, context: Context) -> Host:
        """Recognise the host on its first message after the handshake, if there is one."""
        log_route = self._default_route
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            # Always through the latest session, because over HTTP a conversation can outlive one.
            self._default_route = LogRoute(context.session, not isinstance(log_route, LogRoute) or log_route.ready)
        if self._host is None:
            params = context.session.client_params
            name, kind = host_class(params.client_info.name if params else "unknown")
            if self._conversation:
                kind = Remote
            elif self.engine.services.settings.run:
                name, kind = IN_A_RUN, InRun
            host = self._host = kind(name, self.engine, self._here, self._route)
            host.current = self._conversation or host.current
            host.start()
        return self._host

    def _route(self, conversation: str) -> Route:
        return self.subscriptions.get(conversation, self._default_route)

    def is_listening(self, conversation: str) -> bool:
        return conversation in self.subscriptions and self.subscriptions[conversation].ready

    async def begin_call(self, context: Context, arguments: dict[str, Any], *, to_receive: bool = False) -> Call:
        """Over HTTP any node answers a call, and only the one that is asked `to_receive` takes over delivery."""
        host = self.greet(context)
        await host.ready()
        host.observe()
        meta: Mapping[str, Any] = context.meta or {}
        insist = self._here.local or to_receive or isinstance(self._default_route, LogRoute)
        who = host.open(host.conversation_of(meta, arguments), insist=insist)
        if context.method != "tasks/get":
            for request in [key for key, handed in self._handed_over.items() if handed.conversation == who.id]:
                if (handed := self._handed_over.pop(request)).trusted:
                    host.worker.post(turns.acknowledge, who.id, handed.runs)
        return Call(host, who, Elicitation(context))

    async def wait_for_runs(self, context: Context, call: Call, waiting: Awaitable[View]) -> View:
        """A `CronWait` result counts as handed over only if its client was still there to read it."""
        exchange: Exchange | None = context.request and context.request.scope.get(EXCHANGE)
        result: View = {"runs": []}
        with anyio.CancelScope() as scope:
            if exchange:
                exchange.if_dropped(scope.cancel)
            result = await waiting
        if runs := [event["run"] for event in result["runs"]]:
            trusted = self._here.local or context.method == "tasks/get"
            self._handed_over[context.request_id] = _HandedOver(call.who.id, runs, trusted)
            if exchange:
                exchange.if_dropped(lambda: self._take_back(runs))
        return result

    def _take_back(self, runs: list[str]) -> None:
        self.engine.worker.post(outcomes.put_back, runs, self.engine.services.node, may_have_arrived=False)
        for task, ended in list(self.task_results.items()):
            if any(run in runs for run in _runs_in(ended)):
                del self.task_results[task]

    def cancelled(self, request: RequestId | None) -> None:
        """A cancellation that crossed the result on the wire means that nobody read it."""
        if self._host and not self._host.cancels_finished_calls and (handed := self._handed_over.pop(request, None)):
            self._take_back(handed.runs)

    def task_cancelled(self, task: str) -> None:
        """A client cancels a finished task only if it never saw the end, so its runs are offered once more."""
        runs = _runs_in(self.task_results[task])
        for request in [key for key, handed in self._handed_over.items() if handed.runs == runs]:
            del self._handed_over[request]
            self.engine.worker.post(outcomes.put_back, runs, self.engine.services.node, may_have_arrived=True)

    def set_log_level(self, context: Context, level: LoggingLevel) -> None:
        host = self.greet(context)
        self._default_route = LogRoute(context.session, ready=_LEVELS.index(level) <= _LEVELS.index("notice"))
        self.engine.recheck(host.current)


def _runs_in(task: dict[str, Any]) -> list[str]:
    return [event["run"] for event in look_up(task, ("result", "structuredContent", "runs")) or ()]


ConnectionOf = Callable[[Context], Connection]
