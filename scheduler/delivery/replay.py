"""Events that a subscriber may have missed."""

from ..errors import Refusal
from ..jobs import prompts
from ..ports import Delivery, DueEvent
from ..services import Services
from ..store.records import Job, Run
from .label import due_event


def replay(s: Services, conversation: str, delivery: Delivery, after: int, since: int, limit: int) -> list[DueEvent]:
    """Events already in the stream that follow position `after` and were sent at `since` or later."""
    runs = s.store.all(
        Run,
        "conversation = ? AND position > ? AND sent_at >= ? "
        "AND EXISTS (SELECT 1 FROM jobs WHERE id = job AND COALESCE(ending, '') <> 'deleted') "
        "ORDER BY position LIMIT ?",
        *(conversation, after, since, limit),
    )
    events: list[DueEvent] = []
    for run in runs:
        job = s.store.get(Job, run.job)
        try:
            body = prompts.resolve(s, job.prompt, job.project, conversation)
        except Refusal as refusal:
            body = f"This prompt can no longer be read: {refusal}"
        events.append(due_event(job, run, body, delivery))
    return events
