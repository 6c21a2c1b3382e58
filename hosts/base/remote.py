"""A client that reaches us over HTTP. Nothing on this machine belongs to it, so only its connection can wake it."""

from ...scheduler.ports.delivery import EVENTS_ROUTE, Delivery
from ...scheduler.services import Services
from .host import Host

_ELSEWHERE = Delivery(EVENTS_ROUTE, wakes=True, note="The host receives prompt.due events from another node.")


class Remote(Host):
    opening_is_resuming = False  # A dropped connection or a restarted node is no reason to skip a one-off.

    def delivery(self, s: Services, conversation: str) -> Delivery:
        delivery = super().delivery(s, conversation)
        if delivery.wakes or self.courier.owns(conversation):
            return delivery
        stored = s.store.conversations.find(conversation)
        return _ELSEWHERE if stored and stored.node and stored.wakes else delivery
