"""The run ledger. Every change to a run's state, and every job's ending, goes through here."""

from ..services import Services
from ..store.records import SCHEDULES, WATCHES, Ending, Job, Run, RunState, Watch
from ..time.durations import HOUR

TRANSITIONS: dict[RunState, tuple[RunState, ...]] = {
    "due": ("sent", "held", "started", "failed", "skipped", "cancelled"),
    "held": ("held", "started", "skipped", "cancelled"),
    "sent": ("due", "sent", "started", "noop", "failed", "cancelled"),
    "started": ("waiting", "done", "noop", "failed", "cancelled"),
    "waiting": ("started", "due", "failed", "cancelled"),
}
RUNS_KEPT_PER_JOB = 1000
_TRIM_EVERY = 100


def move(s: Services, run: Run, state: RunState, reason: str | None = None, **changes: object) -> None:
    if state not in TRANSITIONS.get(run.state, ()):
        raise ValueError(f"run {run.id} cannot go from {run.state} to {state}")
    if run.detail and (state == "failed" or (run.state == "sent" and state in ("due", "cancelled"))):
        keep_change_pending(s, run)
    settled: dict[str, object] = {"sender": None, "receipt_due_at": None}
    if state not in TRANSITIONS:
        settled["closed_at"] = s.clock.now()
    s.store.update(run, state=state, reason=reason, **(settled | changes))


def keep_change_pending(s: Services, run: Run) -> None:
    """What a watch saw did not reach the model, so it goes with the next run."""
    if s.store.get(Job, run.job).kind == "monitor":
        restore = "latest = COALESCE(previous, '') || COALESCE(latest, '')"
    else:
        restore = "baseline = previous"
    s.store.run(f"UPDATE watches SET {restore}, sent_run = NULL WHERE id = ? AND sent_run = ?", run.job, run.id)


def reopen(s: Services, run: Run) -> None:
    """For a no-op run whose agent went on to change things."""
    s.store.update(run, state="started", summary=None, closed_at=None)


def close(s: Services, run: Run) -> None:
    """Stop expecting news of a run, leaving its state as the last that was known."""
    s.store.update(run, closed_at=s.clock.now(), sender=None, receipt_due_at=None)


def record(s: Services, job: Job, slot: int | None, missed: int = 0, final: bool = False) -> Run:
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


def record_or_merge(s: Services, job: Job, slot: int | None, missed: int, final: bool) -> None:
    """A job keeps one waiting run, and later slots are counted on it."""
    if waiting := waiting_run(s, job):
        s.store.update(waiting, merged=waiting.merged + 1 + missed, latest_at=slot or waiting.latest_at, final=final)
    else:
        record(s, job, slot, missed, final)


def count_turn(s: Services, job: Job, run: Run) -> None:
    """Count a run that is going to a model against the job's `maxRuns`."""
    s.store.update(job, turn_count=job.turn_count + 1)
    if not is_at_max_runs(job):
        return
    reason = f"it has had its {job.max_runs} runs (maxRuns)"
    s.store.update(run, final=True)
    if job.owner == SCHEDULES:
        s.store.update(job, paused=True, reason=reason)
    else:
        s.store.update(job, next_at=None, reason=reason)
    s.alert(job, "max runs", f"It stops here: {reason}.")


def is_at_max_runs(job: Job) -> bool:
    return job.max_runs is not None and job.turn_count >= job.max_runs


def is_spent(s: Services, job: Job) -> bool:
    """Whether no further run can come."""
    if job.next_at is not None or not job.watched or is_at_max_runs(job):
        return job.next_at is None
    watch = s.store.get(Watch, job.id)
    return watch.final and watch.slot is None


def open_runs(s: Services, job: Job) -> list[Run]:
    return s.store.all(Run, "job = ? AND closed_at IS NULL", job.id) if job.run_count else []


def waiting_run(s: Services, job: Job) -> Run | None:
    return next((run for run in open_runs(s, job) if run.state == "due"), None)


def runs_in(s: Services, conversation: str, state: RunState) -> list[Run]:
    """A conversation's open runs in one state, oldest first."""
    runs = s.store.all(Run, "conversation = ? AND state = ? AND closed_at IS NULL", conversation, state)
    return sorted(runs, key=lambda run: run.due_at)


def add_job(s: Services, job: Job) -> Job:
    s.store.insert(job)
    _count(s, job, +1)
    s.changed(job.owner, job.next_at or 0)
    return job


def end_job(s: Services, job: Job, ending: Ending) -> None:
    if job.ending is None:
        _count(s, job, -1)
    s.store.update(job, ending=ending, ended_at=s.clock.now(), next_at=None)
    if job.watched:
        s.changed(job.owner, topic=WATCHES)


def end_if_spent(s: Services, job: Job) -> None:
    """A job with no slot left stays, and can be deleted, only while its last run waits."""
    if job.ending is None and is_spent(s, job) and not any(run.state in ("due", "held") for run in open_runs(s, job)):
        end_job(s, job, "finished")


def revive_job(s: Services, job: Job) -> None:
    if job.ending == "fired":
        _count(s, job, +1)
        s.store.update(job, ending=None, ended_at=None)


def _count(s: Services, job: Job, change: int) -> None:
    if job.kind != "wakeup":
        count = "UPDATE conversations SET job_count = job_count + ?, active_at = COALESCE(?, active_at) WHERE id = ?"
        s.store.run(count, change, job.created_at if change > 0 and not job.run_count else None, job.creator)
