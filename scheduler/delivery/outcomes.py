"""Record how sending a run went: complete, failed, cut short, unreceived or withdrawn."""

from collections.abc import Collection

from ..jobs import failures, ledger, notices, states
from ..ports.delivery import CONNECTION_ROUTES, WAIT_ROUTE
from ..services import Services, atomic
from ..store.records import LOCAL_USER, Cause, Run
from ..text import storable
from ..time.durations import MINUTE, SECOND

RETRY_DELAYS = (SECOND, 5 * SECOND, 15 * SECOND, MINUTE)


@atomic
def report_unreceived(s: Services, run_id: str, reason: str) -> None:
    run = s.store.runs.get(run_id)
    if run.state == "sent":
        run.receipt_due_at = None
        ledger.explain(s, run, reason)
        if run.payload:
            ledger.keep_change_pending(s, run)
        s.store.notices.untell(run.id)
        notices.post(s, s.store.jobs.get(run.job), "unreceived", f"Its prompt was sent, but there is {reason}.", run)


@atomic
def sent(s: Services, run_ids: list[str]) -> None:
    s.store.runs.mark_arrived(run_ids, s.node)


@atomic
def send_failed(s: Services, run_ids: list[str], cause: str, *, first_may_have_arrived: bool = False) -> None:
    """The first of these is the one that failed. The rest were not tried, and wait as it does."""
    cause = storable(cause)
    for run in _being_sent(s, run_ids, s.node):
        if run.receipt_due_at:
            s.store.conversations.cap_busy(run.conversation, 0)
        if run.id == run_ids[0] and run.attempts >= len(RETRY_DELAYS):
            give_up(s, run, f"sending failed {run.attempts + 1} times: {cause}")
            continue
        run.retry_at = s.clock.now() + RETRY_DELAYS[min(run.attempts, len(RETRY_DELAYS) - 1)]
        run.attempts += 1
        run.repeat |= first_may_have_arrived and run.id == run_ids[0]
        make_due_again(s, run, f"sending failed and will be retried: {cause}")


def give_up(s: Services, run: Run, reason: str) -> None:
    failures.fail(s, s.store.jobs.get(run.job), run, reason)
    s.signal_conversation(run.conversation)


def recallable(s: Services, conversation: str) -> list[str]:
    """Runs that were sent and not received, and whose jobs have since been deleted."""
    runs = [run for run in s.store.runs.open_in(conversation, "sent") if run.route not in CONNECTION_ROUTES]
    return [run.id for run in runs if s.store.jobs.get(run.job).state == "deleted"]


@atomic
def withdraw(s: Services, run_id: str, cause: Cause, reason: str) -> None:
    """Record that a message left the host's queue unread."""
    run = s.store.runs.get(run_id)
    if run.state == "sent":
        ledger.drop(s, s.store.jobs.get(run.job), run, "cancelled", cause, reason)
        s.signal_conversation(run.conversation)


@atomic
def put_back(s: Services, run_ids: Collection[str], sender: str | None, *, may_have_arrived: bool) -> None:
    """Undo a sending that was cut short. A run that may have arrived is sent once more, labelled."""
    for run in _being_sent(s, run_ids, sender):
        if may_have_arrived and run.route == WAIT_ROUTE and s.store.jobs.get(run.job).principal != LOCAL_USER:
            # An HTTP client outlives the node that answered it. Its next wait says whether this arrived.
            s.store.runs.mark_arrived([run.id], sender)
        elif may_have_arrived and run.repeat:
            give_up(s, run, "sending was cut short twice")
        else:
            run.repeat |= may_have_arrived
            make_due_again(s, run, None)


def put_back_unsent(s: Services, conversation: str) -> None:
    pushed = [run.id for run in s.store.runs.in_flight_to(conversation) if run.route != WAIT_ROUTE]
    put_back(s, pushed, s.node, may_have_arrived=True)


def _being_sent(s: Services, run_ids: Collection[str], sender: str | None) -> list[Run]:
    return [run for run in s.store.runs.by_id(run_ids).values() if run.sender and run.sender == sender]


def make_due_again(s: Services, run: Run, reason: str | None) -> None:
    job = s.store.jobs.get(run.job)
    if not (job.is_live or job.state == "fired"):
        ledger.drop(s, job, run, "cancelled", job.cause or "as planned", "the job ended")
        return
    states.revive(s, job)
    job.turn_count -= 1
    if newer := ledger.waiting_run(s, job):
        # A job keeps one waiting run.
        s.store.runs.delete(newer.id)
        job.last_run = run.id
        run.merged += newer.missed + newer.merged + (newer.slot is not None)
        run.latest_at, run.final = newer.latest_at, newer.final or run.final
    s.store.save(job)
    run.sent_at, run.position, run.conversation = None, None, job.owner
    ledger.move(s, run, "due", reason)
    s.job_changed(job)
