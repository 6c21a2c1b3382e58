"""Record how sending a run went: complete, failed, cut short, unreceived or withdrawn."""

from collections.abc import Iterable

from ..jobs import failures, ledger
from ..ports import CONNECTION_ROUTES, WAIT_ROUTE
from ..services import Services, atomic
from ..store.records import Job, Run
from ..store.rows import marks
from ..time.durations import MINUTE, SECOND

RETRY_DELAYS = (SECOND, 5 * SECOND, 15 * SECOND, MINUTE)


@atomic
def report_unreceived(s: Services, run_id: str, reason: str) -> None:
    run = s.store.get(Run, run_id)
    if run.state == "sent":
        s.store.update(run, reason=reason, receipt_due_at=None)
        if run.detail:
            ledger.keep_change_pending(s, run)
        s.alert(s.store.get(Job, run.job), "unreceived", f"Its prompt was sent, but there is {reason}.")


@atomic
def sent(s: Services, run_ids: list[str]) -> None:
    s.store.run(f"UPDATE runs SET sender = NULL WHERE id IN ({marks(run_ids)}) AND sender = ?", *run_ids, s.node)


@atomic
def send_failed(s: Services, run_ids: list[str], cause: str) -> None:
    for run in _being_sent(s, run_ids, s.node):
        if run.receipt_due_at:
            s.store.run("UPDATE conversations SET busy_until = 0 WHERE id = ?", run.conversation)
        if run.attempts < len(RETRY_DELAYS):
            retry_at = s.clock.now() + RETRY_DELAYS[run.attempts]
            _put_back(
                s, run, f"sending failed and will be retried: {cause}", attempts=run.attempts + 1, retry_at=retry_at
            )
        else:
            give_up(s, run.id, f"sending failed {run.attempts + 1} times: {cause}")


@atomic
def give_up(s: Services, run_id: str, reason: str) -> None:
    run = s.store.get(Run, run_id)
    if run.state == "sent":
        ledger.move(s, run, "failed", reason)
        failures.count_failure(s, s.store.get(Job, run.job), run, reason)
        s.changed(run.conversation)


def recallable(s: Services, conversation: str) -> list[str]:
    """Runs that were sent and not received, and whose jobs have since been deleted."""
    runs = [run for run in ledger.runs_in(s, conversation, "sent") if run.route not in CONNECTION_ROUTES]
    return [run.id for run in runs if s.store.get(Job, run.job).ending == "deleted"]


@atomic
def withdraw(s: Services, run_id: str, reason: str) -> None:
    """Record that a message left the host's queue unread."""
    run = s.store.get(Run, run_id)
    if run.state == "sent":
        ledger.move(s, run, "cancelled", reason)
        s.changed(run.conversation)


@atomic
def put_back(s: Services, run_ids: Iterable[str], sender: str | None, *, may_have_arrived: bool) -> None:
    """Undo a sending that was cut short. A run that may have arrived is sent once more, labelled."""
    for run in _being_sent(s, run_ids, sender):
        if may_have_arrived and run.repeat:
            give_up(s, run.id, "sending was cut short twice")
        else:
            _put_back(s, run, None, repeat=run.repeat or may_have_arrived)


def put_back_unsent(s: Services, conversation: str) -> None:
    pushed = [run.id for run in ledger.runs_in(s, conversation, "sent") if run.route != WAIT_ROUTE]
    put_back(s, pushed, s.node, may_have_arrived=True)


def _being_sent(s: Services, run_ids: Iterable[str], sender: str | None) -> list[Run]:
    return [run for run in s.store.by_id(Run, list(run_ids)).values() if run.sender and run.sender == sender]


def _put_back(s: Services, run: Run, reason: str | None, **changes: object) -> None:
    job = s.store.get(Job, run.job)
    if job.ending not in (None, "fired"):
        ledger.move(s, run, "cancelled", "the job ended")
        return
    ledger.revive_job(s, job)
    s.store.update(job, turn_count=job.turn_count - 1)
    if newer := ledger.waiting_run(s, job):
        # A job keeps one waiting run.
        s.store.run("DELETE FROM runs WHERE id = ?", newer.id)
        s.store.update(job, last_run=run.id)
        merged = run.merged + newer.missed + newer.merged + (newer.slot is not None)
        changes |= {"merged": merged, "latest_at": newer.latest_at, "final": newer.final or run.final}
    ledger.move(s, run, "due", reason, sent_at=None, position=None, conversation=job.owner, **changes)
    s.changed(job.owner)
