"""The server inside a run that `wakeloop serve` started, whichever agent is its client."""

from ...scheduler.ports.delivery import WAIT_ROUTE, Delivery, Route
from ...scheduler.schedules import agent_runs
from ...scheduler.schedules.background import IN_BACKGROUND
from ...scheduler.services import Services
from ...scheduler.store.records import Identity
from ...scheduler.worker import nothing
from .host import Host, NoPush

_ENDS_WITH_THE_TURN = Delivery(
    WAIT_ROUTE, wakes=False, note="This conversation is a schedule's run. It ends with this turn, and its jobs with it."
)


class InRun(Host):
    longest_wait_seconds = 55
    offers_loop_prompt = False

    _continued: Identity | None = None
    """The backgrounded conversation that this turn belongs to. Its delivery stays with `wakeloop serve`."""

    def start(self) -> None:
        self.worker.post(self._claim_run)

    def _claim_run(self, s: Services) -> None:
        run = agent_runs.claim_for_server(s, s.settings.run or "", s.settings.run_key)
        if run and run.fresh:
            self.own_run = run.id
        elif run:
            self._continued = s.store.conversations.get(run.conversation).identity

    async def ready(self) -> None:
        await self.worker.call(nothing)

    def open(self, conversation: str, *, insist: bool = False) -> Identity:
        return self._continued or super().open(conversation, insist=insist)

    def route(self, conversation: str) -> Route:
        return NoPush(IN_BACKGROUND if self._continued else _ENDS_WITH_THE_TURN)
