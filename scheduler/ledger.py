"""The run ledger. Every change to a run's state, and every job's ending, goes through here."""

from .core import Scheduler
from .durations import HOUR
from .records import Ending, Job, Run, RunState

TRANSITIONS: dict[RunState, tuple[RunState, ...]] = {
    "due": ("sent", "failed", "skipped", "cancelled"),
    "sent": ("due", "sent", "started", "noop", "failed", "cancelled"),
    "started": ("done", "noop", "failed", "cancelled"),
}
RUNS_KEPT_PER_JOB = 1000
_TRIM_EVERY = 100


def move(s: Scheduler, run: Run, state: RunState, reason: str | None = None, **changes: object) -> None:
    if state not in TRANSITIONS.get(run.state, ()):
        raise ValueError(f"run {run.id} cannot go from {run.state} to {state}")
    settled: dict[str, object] = {"in_flight": False, "receipt_due_at": None}
    if state not in TRANSITIONS:
        settled["closed_at"] = s.clock.now()
    s.store.update(run, state=state, reason=reason, **(settled | changes))


def close(s: Scheduler, run: Run) -> None:
    """Stop expecting news of a run, leaving its state as the last that was known."""
    s.store.update(run, closed_at=s.clock.now(), in_flight=False, receipt_due_at=None)


def record(s: Scheduler, job: Job, slot: int | None, missed: int = 0, final: bool = False) -> Run:
    """Add a due run. One with no slot was asked for by hand."""
    due_at = s.clock.now() if slot is None else slot
    run = Run(s.store.new_id(Run), job.id, job.run_count + 1, slot, due_at, due_at, job.owner)
    run.missed, run.final, run.retry_at = missed, final, 0 if slot is None else job.resting_until
    s.store.insert(run)
    s.store.update(job, last_run=run.id, run_count=run.number)
    if run.number > RUNS_KEPT_PER_JOB and run.number % _TRIM_EVERY == 0:
        # The last hour stays, because the hourly cap is counted from it.
        s.store.run(
            "DELETE FROM runs WHERE job = ? AND number <= ? AND closed_at < ?",
            *(job.id, run.number - RUNS_KEPT_PER_JOB, s.clock.now() - HOUR),
        )
    return run


def open_runs(s: Scheduler, job: Job) -> list[Run]:
    return s.store.all(Run, "job = ? AND closed_at IS NULL", job.id) if job.run_count else []


def waiting_run(s: Scheduler, job: Job) -> Run | None:
    return next((run for run in open_runs(s, job) if run.state == "due"), None)


def runs_in(s: Scheduler, conversation: str, state: RunState) -> list[Run]:
    """A conversation's open runs in one state, oldest first."""
    runs = s.store.all(Run, "conversation = ? AND state = ? AND closed_at IS NULL", conversation, state)
    return sorted(runs, key=lambda run: run.due_at)


def add_job(s: Scheduler, job: Job) -> Job:
    s.store.insert(job)
    _count(s, job, +1)
    s.changed(job.owner, job.next_at or 0)
    return job


def end_job(s: Scheduler, job: Job, ending: Ending) -> None:
    if job.ending is None:
        _count(s, job, -1)
    s.store.update(job, ending=ending, ended_at=s.clock.now(), next_at=None)


def end_if_spent(s: Scheduler, job: Job) -> None:
    """A job with no slot left stays, and can be deleted, only while its last run waits."""
    if job.next_at is None and job.ending is None and not waiting_run(s, job):
        end_job(s, job, "finished")


def revive_job(s: Scheduler, job: Job) -> None:
    if job.ending == "fired":
        _count(s, job, +1)
        s.store.update(job, ending=None, ended_at=None)


def _count(s: Scheduler, job: Job, change: int) -> None:
    if job.kind != "wakeup":
        s.store.run("UPDATE conversations SET job_count = job_count + ? WHERE id = ?", change, job.creator)
