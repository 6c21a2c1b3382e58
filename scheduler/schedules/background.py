"""Conversations whose loops go on under `wakeloop serve` while no host has them open."""

from collections.abc import Callable, Sequence

from ..delivery import conversations
from ..delivery.conversations import Identity
from ..engine import Engine
from ..errors import Missing, Refusal, shown
from ..ports import Delivery, DueEvent, Route
from ..services import Services, atomic
from ..store.records import SCHEDULES, Conversation, Job, Run
from . import agent_runs
from .attendant import Attendant
from .ports import Launch
from .servers import serving_notes

BACKGROUND = Delivery(conversations.BACKGROUND_ROUTE, wakes=True, between_turns=True, receipts=True)


@atomic
def send_to_background(s: Services, name: str) -> tuple[Conversation, list[str]]:
    """`name` is a conversation's id, or the id of one of its jobs."""
    job = s.store.find(Job, name.lower())
    conversation = s.store.find(Conversation, job.creator if job else name)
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
    s.store.update(conversation, background=True)
    s.changed(SCHEDULES)
    is_open = conversations.is_open(s, conversation) and not conversations.is_server(s, conversation.node)
    return conversation, ["Its host still has it open, and delivers until you close it."] * is_open + serving_notes(s)


class Background:
    """The channel of every conversation that this server continues."""

    def __init__(self, engine: Engine, attend: Callable[[str, str], Attendant]) -> None:
        self._engine, self._s, self._attend = engine, engine.services, attend
        self._routes: dict[str, _Continuation] = {}

    def look(self) -> None:
        wanted = {each.id: each for each in self._s.store.all(Conversation, "background")}
        for conversation in self._routes.keys() - wanted.keys():
            self._routes.pop(conversation).stop()
            self._engine.detach(conversation)
        for each in wanted.values():
            if each.node is None and not self._engine.holds(each.id):
                self._routes.setdefault(each.id, _Continuation(self._s, each.id, self._attend))
                self._engine.detach(each.id)
                self._engine.attach(Identity.of(each), self, resuming=False)

    def route(self, conversation: str) -> Route:
        return self._routes[conversation]

    def observe(self) -> None:
        pass


class _Continuation:
    delivery = BACKGROUND

    def __init__(self, s: Services, conversation: str, attend: Callable[[str, str], Attendant]) -> None:
        self._s, self._conversation, self._attend = s, conversation, attend
        self._attendant: Attendant | None = None
        self._run: str | None = None

    @property
    def ready(self) -> bool:
        return not self._s.store.value("SELECT node FROM agent_runs WHERE id = ?", self._run)

    async def send(self, events: Sequence[DueEvent]) -> None:
        s, [event] = self._s, events

        def begin() -> None:
            agent_runs.begin(s, s.store.get(Job, event.job), s.store.get(Run, event.run), session=self._conversation)

        s.store.atomically(begin)
        self._run, self._attendant = event.run, self._attend(event.run, event.text)

    def stop(self) -> None:
        if self._attendant:
            self._attendant.stop("a host opened the conversation")
