"""Hosts that nothing can wake, but whose end-of-turn hook can hand over a prompt that is already due."""

import json

from ...scheduler.delivery import outbox, outcomes
from ...scheduler.ports import Delivery
from .hooked import DISCONNECTED, HookedHost, HookLine, Payload

HANDOVER_ROUTE = "end-of-turn hook"
_HANDING_OVER = Delivery(HANDOVER_ROUTE, wakes=False, between_turns=True, receipts=True)


class HandOverHost(HookedHost):
    def continuation(self, text: str) -> Payload:
        """The hook output that makes this host go on with `text`."""
        raise NotImplementedError

    async def hand_over(self, conversation: str, line: HookLine) -> list[str]:
        """Give the hook one waiting run, if there is one, and return its id."""
        batch = outbox.take(self.services, conversation, _HANDING_OVER)
        runs = [event.run for event in batch.events]
        if runs:
            try:
                await line.answer(json.dumps(self.continuation(batch.events[0].text)))
                outcomes.sent(self.services, runs)
            except DISCONNECTED:
                outcomes.send_failed(self.services, runs, "the hook had ended")
        return runs


def after_turns(note: str) -> Delivery:
    return Delivery(
        HANDOVER_ROUTE,
        wakes=False,
        between_turns=True,
        needs_person=True,
        note=f"An idle conversation cannot be woken: a due prompt raises a desktop notification and arrives when the "
        f"next turn ends. {note}",
    )
