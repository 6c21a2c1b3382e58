"""What hosts and models say about turns: receipts, busy, and how a turn ended."""

from collections.abc import Collection
from typing import Literal

from ..errors import Refusal, shown
from ..jobs import failures, ledger, wakeups
from ..ports.delivery import WAIT_ROUTE
from ..services import Services, atomic
from ..store.records import LOCAL_USER, Run
from ..text import storable
from ..time.durations import MINUTE
from ..time.triggers import trigger_of
from . import conversations

TurnState = Literal["busy", "done", "failed", "interrupted"]

BUSY_LAPSES_AFTER = 10 * MINUTE
"""For hosts that can end a turn without saying so, as on Esc."""
LONGEST_SUMMARY = 500


@atomic
def report(
    s: Services,
    conversation_id: str,
    state: TurnState,
    runs: Collection[str] = (),
    reason: str | None = None,
    *,
    ends_are_reported: bool = False,
) -> None:
    """Record a turn's start or end. `runs` are the ones that the turn is known to carry."""
    conversation, now = s.store.conversations.get(conversation_id), s.clock.now()
    for run in s.store.runs.open_in(conversation.id, "sent"):
        if run.id in runs or (state != "busy" and run.route == WAIT_ROUTE and conversation.principal == LOCAL_USER):
            ledger.move(s, run, "started")
    if state == "busy":
        conversation.busy_until = now + (s.settings.catch_up if ends_are_reported else 0) + BUSY_LAPSES_AFTER
        conversation.active_at = now
        s.store.save(conversation)
        conversations.place_durable_jobs(s, conversation.principal, conversation.project)
        return
    conversation.busy_until = 0
    s.store.save(conversation)
    for run in s.store.runs.by_id(runs).values():
        # We had stopped expecting news of it, but late news is still true.
        if run.conversation == conversation.id and run.closed_at and run.state in ("sent", "started"):
            if run.state == "sent":
                ledger.move(s, run, "started")
            _finish(s, run, state, reason)
    for run in s.store.runs.open_in(conversation.id, "started") + s.store.runs.open_in(conversation.id, "noop"):
        _finish(s, run, state, reason)
    if state == "interrupted":
        wakeups.stop(s, conversation.id, "as planned", "the user interrupted the conversation")
    s.signal_conversation(conversation.id)


def _finish(s: Services, run: Run, state: TurnState, reason: str | None) -> None:
    job = s.store.jobs.get(run.job)
    if state == "failed":
        failures.fail(s, job, run, storable(reason or "the turn failed")[:LONGEST_SUMMARY])
    elif run.state == "noop":
        ledger.close(s, run)
    elif state == "done":
        ledger.move(s, run, "done")
    else:
        ledger.drop(s, job, run, "cancelled", "user", "the user interrupted the turn")
    if state == "done":
        failures.count_success(s, job)
        wakeups.end_if_not_rearmed(s, job, run, "its turn set no new wakeup")


@atomic
def doubt_busy(s: Services, conversation_id: str) -> None:
    """A host that connects anew may have crashed in the middle of the turn that it reported."""
    s.store.conversations.cap_busy(conversation_id, s.clock.now() + BUSY_LAPSES_AFTER)


@atomic
def acknowledge(s: Services, conversation_id: str, run_ids: Collection[str]) -> None:
    """These runs, which `CronWait` returned, are known to have arrived."""
    for run in s.store.runs.by_id(run_ids).values():
        if (run.conversation, run.state, run.route) == (conversation_id, "sent", WAIT_ROUTE):
            ledger.move(s, run, "started")


@atomic
def doubt_unacknowledged(s: Services, conversation_id: str) -> None:
    """A client waits again without having shown that it got the last result. It is offered once more."""
    for run in s.store.runs.in_flight_to(conversation_id):
        if run.route == WAIT_ROUTE and run.repeat:
            ledger.move(s, run, "started")
        elif run.route == WAIT_ROUTE:
            s.store.runs.mark_arrived([run.id], run.sender)


def checked_summary(summary: str) -> str:
    summary = summary.strip()
    if len(summary.splitlines()) != 1 or len(summary) > LONGEST_SUMMARY or "\0" in summary:
        raise Refusal(
            f"summary {shown(summary)} must be one line of 1 to {LONGEST_SUMMARY} characters. Say what you checked."
        )
    return summary


@atomic
def record_noop(s: Services, conversation_id: str, summary: str, run_id: str | None) -> Run:
    summary = checked_summary(summary)
    candidates = s.store.runs.open_in(conversation_id, "sent") + s.store.runs.open_in(conversation_id, "started")
    if not candidates:
        raise Refusal("There is no open run in this conversation. Call schedule_noop only for a scheduled prompt.")
    matching = [run for run in candidates if run_id in (None, run.id)]
    if len(matching) != 1:
        problem = f"Run {shown(run_id)} is not open" if run_id else "Several runs are open"
        choices = ", ".join(f"{run.id} (job {run.job})" for run in candidates[-10:])
        raise Refusal(f"{problem}. Set run to the id in the prompt's label. Open runs: {choices}.")
    [run] = matching
    job, run.summary = s.store.jobs.get(run.job), summary
    ledger.move(s, run, "noop")
    if trigger_of(job).self_paced:
        run.closed_at = None  # The end of its turn is still to come, and decides whether its loop goes on.
        s.store.save(run)
    failures.count_success(s, job)
    return run
