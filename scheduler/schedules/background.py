"""Conversations whose loops go on under `wakeloop serve` while no host has them open."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..delivery import conversations
from ..engine import Engine
from ..errors import Missing, Refusal, shown
from ..jobs.steering import serving_notes
from ..ports.agents import Launch
from ..ports.delivery import BACKGROUND_ROUTE, Delivery, DueEvent, Route
from ..services import SCHEDULES, Services, atomic
from ..store.records import Conversation
from . import agent_runs

IN_BACKGROUND = Delivery(BACKGROUND_ROUTE, wakes=True, between_turns=True, receipts=True)


@atomic
def send_to_background(s: Services, name: str) -> tuple[Conversation, list[str]]:
    """`name` is a conversation's id, or the id of one of its jobs."""
    job = s.store.jobs.find(name.lower())
    conversation = s.store.conversations.find(job.creator if job else name)
    if conversation is None:
        raise Missing(f"There is no conversation {shown(name)}. Give one from `wakeloop list --json`, or a job's id.")
    try:
        can_continue = s.agents.find(Launch(conversation.host), installed=False).can_ask
    except Refusal:
        can_continue = False
    if not can_continue or conversation.id.startswith(conversations.ANONYMOUS):
        raise Refusal(
            f"Conversation {conversation.id} of {conversation.host} cannot be continued with no terminal: "
            "that needs the host's own conversation id, and an ACP agent. Use a schedule (`wakeloop add`) instead."
        )
    s.agents.find(Launch(conversation.host))
    conversation.background = True
    s.store.save(conversation)
    s.signal_servers()
    is_open = conversations.is_open(s, conversation) and not conversations.is_server(s, conversation.node)
    return conversation, ["Its host still has it open, and delivers until you close it."] * is_open + serving_notes(s)


class Background:
    """The channel of every conversation that this server continues."""

    def __init__(self, engine: Engine, stop_run: Callable[[str, str], None]) -> None:
        self._engine, self._stop_run = engine, stop_run
        self._routes: dict[str, _Continuation] = {}

    def update(self, wanted: Collection[Conversation]) -> None:
        courier = self._engine.courier
        for conversation in self._routes.keys() - {each.id for each in wanted}:
            if event := self._routes.pop(conversation).event:
                self._stop_run(event.run, "a host opened the conversation")
            courier.detach(conversation)
        for each in wanted:
            if each.node is None and not courier.owns(each.id):
                self._routes.setdefault(each.id, _Continuation(self._engine, each.id))
                courier.detach(each.id)
                courier.attach(each.identity, self, resuming=False)

    def text_of(self, run_id: str) -> str | None:
        return next(
            (each.event.text for each in self._routes.values() if each.event and each.event.run == run_id), None
        )

    def turn_ended(self, run_id: str) -> None:
        for conversation, route in self._routes.items():
            if route.event and route.event.run == run_id:
                route.event = None
                self._engine.recheck(conversation)

    def route(self, conversation: str) -> Route:
        return self._routes[conversation]

    def observe(self) -> None:
        pass


@dataclass
class _Continuation:
    engine: Engine
    conversation: str
    event: DueEvent | None = None
    """The one whose turn is under way."""
    delivery: Delivery = IN_BACKGROUND

    @property
    def ready(self) -> bool:
        return self.event is None

    async def send(self, event: DueEvent) -> None:
        self.event = event
        if not await self.engine.worker.until_stored(_begin, event.run, self.conversation):
            self.event = None
        self.engine.recheck(SCHEDULES)


@atomic
def _begin(s: Services, run_id: str, session: str) -> bool:
    run = s.store.runs.get(run_id)
    if run.state == "sent":
        agent_runs.begin(s, s.store.jobs.get(run.job), run, session)
    return run.state == "started"
