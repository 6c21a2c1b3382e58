"""Decide which waiting runs may go to a conversation now."""

from dataclasses import dataclass, field

from ..errors import Refusal
from ..jobs import failures, ledger, prompts, slots
from ..ports import LOG_ROUTE, WAIT_ROUTE, Delivery, DueEvent
from ..services import Services, atomic
from ..store.records import Conversation, Job, Run
from ..time.clock import NEVER
from ..time.durations import HOUR, MINUTE, SECOND
from ..time.instants import iso
from ..watches import checks
from . import outcomes
from .label import due_event

RECEIPT_WAIT = MINUTE
TURN_START_WAIT = 5 * SECOND
"""How long other runs stand back for a sent one to start its turn."""
MOST_SENT_AT_ONCE = 500


@dataclass
class Batch:
    events: list[DueEvent] = field(default_factory=list[DueEvent])
    look_at: int = NEVER
    """When something may change with no further news."""

    def look_by(self, instant: int | None) -> None:
        if instant is not None:
            self.look_at = min(self.look_at, instant)


@atomic
def take(s: Services, conversation_id: str, delivery: Delivery, *, ready: bool = True) -> Batch:
    """Claim the due slots and mark what can go as sent. The caller then reports through `sending`."""
    batch = Batch()
    conversation = s.store.find(Conversation, conversation_id)
    if s.settings.disable or conversation is None or conversation.node != s.node:
        return batch
    slots.claim_due(s, conversation.id)
    waiting = ledger.runs_in(s, conversation.id, "due")
    if delivery.route == WAIT_ROUTE:
        batch.events += _only_logged(s, conversation, waiting, delivery)
    if waiting and ready:
        _take_waiting(s, conversation, waiting, delivery, batch)
    elif waiting:
        _hold_for_route(s, conversation, waiting, delivery)
    batch.look_by(slots.next_slot(s, conversation.id))
    batch.look_by(_check_receipts(s, conversation))
    return batch


def _take_waiting(
    s: Services, conversation: Conversation, waiting: list[Run], delivery: Delivery, batch: Batch
) -> None:
    now = s.clock.now()
    room, room_at = _hourly_room(s, conversation, now)
    jobs = s.store.by_id(Job, [run.job for run in waiting])
    for run in waiting:
        job = jobs.get(run.job)
        if job is None:
            ledger.move(s, run, "cancelled", "its job is missing from the store")
            continue
        earlier = [other for other in ledger.open_runs(s, job) if other.state != "due"] if job.run_count > 1 else []
        if run.retry_at > now:
            _explain(s, run, run.reason if run.attempts else "backing off after a failure")
            batch.look_by(run.retry_at)
        elif conversation.busy_until > now and delivery.route != WAIT_ROUTE:
            _explain(s, run, "waiting for the turn to end")
            batch.look_by(conversation.busy_until)
        elif delivery.queues and any(other.state == "sent" and other.route == delivery.route for other in earlier):
            _explain(s, run, "its previous prompt is still in the host's queue")
        elif room <= 0:
            _explain(s, run, f"at the limit of {s.settings.max_runs_per_hour} runs an hour (max_runs_per_hour)")
            s.alert(job, "capped", f"Its run is {run.reason}, and waits.", HOUR * 24)
            batch.look_by(room_at)
        elif len(batch.events) >= MOST_SENT_AT_ONCE:
            batch.look_by(now)
            break
        elif event := _begin_sending(s, conversation, job, run, earlier, delivery):
            batch.events.append(event)
            room -= 1


def _begin_sending(
    s: Services, conversation: Conversation, job: Job, run: Run, earlier: list[Run], delivery: Delivery
) -> DueEvent | None:
    now = run.sent_at = s.clock.now()
    run.position = conversation.last_position + 1 if delivery.replays else None
    body = _resolve(s, job, run)
    if body is None:
        return None
    checks.attach(s, job, run)
    ledger.count_turn(s, job, run)
    for previous in earlier:
        # One that is still being pushed, as when the job has just changed hands, may yet have to be put back.
        if previous.sender is None or previous.route == WAIT_ROUTE:
            ledger.close(s, previous)
    ledger.move(
        s,
        run,
        "sent",
        sent_at=now,
        route=delivery.route,
        sender=s.node,
        position=run.position,
        receipt_due_at=now + RECEIPT_WAIT if delivery.receipts else None,
    )
    if ledger.is_spent(s, job):
        ledger.end_job(s, job, "fired")
    if delivery.replays:
        s.store.update(conversation, last_position=run.position)
    if delivery.receipts:
        s.store.update(conversation, busy_until=now + TURN_START_WAIT)
    return due_event(job, run, body, delivery)


def _resolve(s: Services, job: Job, run: Run) -> str | None:
    """The prompt as it is now. If there is none to send, the run fails."""
    try:
        iso(run.due_at, job.timezone)
        return prompts.resolve(s, job.prompt, job.project, run.conversation)
    except slots.UNREADABLE as error:
        reason = str(error) if isinstance(error, Refusal) else f"its stored job cannot be read ({error})"
    ledger.move(s, run, "failed", reason)
    s.alert(job, "unreadable", f"Its prompt was not sent: {reason}")
    # It cost no model turn, so a recurring job keeps its pace and recovers as soon as the cause is fixed.
    if job.kind == "wakeup":
        failures.count_failure(s, job, run, reason)
    ledger.end_if_spent(s, job)
    return None


def _only_logged(s: Services, conversation: Conversation, waiting: list[Run], delivery: Delivery) -> list[DueEvent]:
    """A log notification rarely reaches the model, so `CronWait` hands those runs over again."""
    newer = {run.job for run in waiting}
    logged = [run for run in ledger.runs_in(s, conversation.id, "sent") if run.route == LOG_ROUTE]
    events: list[DueEvent] = []
    for run in logged:
        job = s.store.get(Job, run.job)
        if job.id not in newer and job.ending != "deleted" and (body := _resolve(s, job, run)):
            ledger.move(s, run, "sent", route=delivery.route, sender=s.node)
            events.append(due_event(job, run, body, delivery))
    return events


def _hold_for_route(s: Services, conversation: Conversation, waiting: list[Run], delivery: Delivery) -> None:
    unattended = delivery.needs_person and conversation.busy_until <= s.clock.now()
    for run in waiting:
        _explain(s, run, delivery.not_ready_because or f"waiting to be collected by {delivery.route}")
        job = s.store.find(Job, run.job) if unattended else None
        if job and job.alerted_at < run.latest_at:
            message = f"Due in {conversation.host}, which cannot be woken: {job.prompt[:200]}"
            s.alert(job, "unwakeable", message, again_after_ms=HOUR)


def _explain(s: Services, run: Run, reason: str | None) -> None:
    if run.reason != reason:
        s.store.update(run, reason=reason)


def _hourly_room(s: Services, conversation: Conversation, now: int) -> tuple[int, int]:
    """How many more runs fit in this hour, and when the next place frees up."""
    [(count, oldest)] = s.store.run(
        "SELECT COUNT(*), MIN(sent_at) FROM runs WHERE conversation = ? AND sent_at > ? AND sent_at <= ?",
        *(conversation.id, now - HOUR, now),
    )
    return s.settings.max_runs_per_hour - count, (oldest or now) + HOUR


def _check_receipts(s: Services, conversation: Conversation) -> int | None:
    """Report the runs whose receipt is overdue, and return when the next one will be."""
    expected = "conversation = ? AND state = 'sent' AND closed_at IS NULL AND receipt_due_at IS NOT NULL"
    for run in s.store.all(Run, f"{expected} ORDER BY receipt_due_at", conversation.id):
        if (run.receipt_due_at or 0) > s.clock.now():
            return run.receipt_due_at
        outcomes.report_unreceived(s, run.id, f"no receipt: {conversation.host} has not started it after 60 s")
    return None
