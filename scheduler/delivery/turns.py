"""What hosts and models say about turns: receipts, busy, and how a turn ended."""

from collections.abc import Collection
from typing import Literal

from ..errors import Refusal, shown
from ..jobs import failures, ledger, wakeups
from ..ports import WAIT_ROUTE
from ..services import Services, atomic
from ..store.records import Conversation, Job, Run
from ..time.durations import MINUTE
from . import conversations

TurnState = Literal["busy", "done", "failed", "interrupted"]

BUSY_LAPSES_AFTER = 10 * MINUTE
LONGEST_SUMMARY = 500


@atomic
def report(
    s: Services, conversation_id: str, state: TurnState, runs: Collection[str] = (), reason: str | None = None
) -> None:
    """Record a turn's start or end. `runs` are the ones that the turn is known to carry."""
    conversation = s.store.get(Conversation, conversation_id)
    for run in ledger.runs_in(s, conversation.id, "sent"):
        if run.id in runs or (state != "busy" and run.route == WAIT_ROUTE):
            ledger.move(s, run, "started")
    if state == "busy":
        s.store.update(conversation, busy_until=s.clock.now() + BUSY_LAPSES_AFTER)
        conversations.mark_active(s, conversation)
        return
    s.store.update(conversation, busy_until=0)
    for run in ledger.runs_in(s, conversation.id, "started") + ledger.runs_in(s, conversation.id, "noop"):
        _finish(s, run, state, reason)
    if state == "interrupted":
        wakeups.stop(s, conversation.id, "the user interrupted the conversation")
    s.changed(conversation.id)


def _finish(s: Services, run: Run, state: TurnState, reason: str | None) -> None:
    job = s.store.get(Job, run.job)
    if run.state == "noop":
        ledger.close(s, run)
    elif state == "done":
        ledger.move(s, run, "done")
    elif state == "failed":
        ledger.move(s, run, "failed", reason or "the turn failed")
    else:
        ledger.move(s, run, "cancelled", "the user interrupted the turn")
    if state == "failed":
        failures.count_failure(s, job, run, reason or "the turn failed")
    elif state == "done":
        failures.count_success(s, job)
        if job.kind == "wakeup" and job.ending == "fired":
            ledger.end_job(s, job, "finished")
            s.store.update(run, reason="the loop ended: its turn set no new wakeup")


def acknowledge_wait(s: Services, conversation_id: str) -> None:
    """A call that follows `CronWait` proves that its result arrived."""
    handed = "conversation = ? AND sender IS NOT NULL AND route = ?"

    def receive() -> None:
        for run in s.store.all(Run, handed, conversation_id, WAIT_ROUTE):
            ledger.move(s, run, "started")

    if s.store.run(f"SELECT 1 FROM runs WHERE {handed} LIMIT 1", conversation_id, WAIT_ROUTE):
        s.store.atomically(receive)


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
    candidates = ledger.runs_in(s, conversation_id, "sent") + ledger.runs_in(s, conversation_id, "started")
    if not candidates:
        raise Refusal("There is no open run in this conversation. Call schedule_noop only for a scheduled prompt.")
    matching = [run for run in candidates if run_id in (None, run.id)]
    if len(matching) != 1:
        problem = f"Run {shown(run_id)} is not open" if run_id else "Several runs are open"
        choices = ", ".join(f"{run.id} (job {run.job})" for run in candidates[-10:])
        raise Refusal(f"{problem}. Set run to the id in the prompt's label. Open runs: {choices}.")
    [run] = matching
    job = s.store.get(Job, run.job)
    # A wakeup's run is kept in view until the turn ends, which decides whether its loop goes on.
    ledger.move(s, run, "noop", summary=summary, closed_at=None if job.kind == "wakeup" else s.clock.now())
    failures.count_success(s, job)
    return run
