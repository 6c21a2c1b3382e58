"""A client that reaches us over HTTP. Nothing on this machine belongs to it, so only its connection can wake it."""

from collections.abc import Collection

from ...scheduler.delivery import turns
from ...scheduler.delivery.turns import TurnState
from ...scheduler.ports import EVENTS_ROUTE, Delivery, Route
from ...scheduler.store.records import Conversation
from .host import Host, NoPush

_ELSEWHERE = NoPush(Delivery(EVENTS_ROUTE, wakes=True, note="The host receives prompt.due events from another node."))


class Remote(Host):
    opening_is_resuming = False  # A dropped connection or a restarted node is no reason to skip a one-shot.

    def route(self, conversation: str) -> Route:
        route = super().route(conversation)
        if route.delivery.wakes or self.engine.holds(conversation):
            return route
        stored = self.services.store.find(Conversation, conversation)
        return _ELSEWHERE if stored and stored.node and stored.wakes else route

    def report(
        self, conversation: str, state: TurnState, runs: Collection[str] = (), reason: str | None = None
    ) -> None:
        turns.report(self.services, conversation, state, runs, reason)
