"""Events that a subscriber may have missed."""

from ..errors import Refusal
from ..jobs import prompts
from ..ports.delivery import Delivery, DueEvent
from ..services import Services
from .label import due_event


def replay(s: Services, conversation: str, delivery: Delivery, after: int, since: int, limit: int) -> list[DueEvent]:
    """Events already in the stream that follow position `after` and were sent at `since` or later."""
    events: list[DueEvent] = []
    for run in s.store.runs.replayable(conversation, after, since, limit):
        job = s.store.jobs.get(run.job)
        try:
            body = prompts.resolve(s, job.prompt, job.project, conversation)
        except Refusal as refusal:
            body = f"This prompt can no longer be read: {refusal}"
        events.append(due_event(job, run, body, delivery))
    return events
