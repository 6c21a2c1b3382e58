"""A job whose runs keep failing backs off, then pauses."""

from ..services import Services
from ..store.records import WATCHES, Job, Run
from ..time.durations import HOUR
from . import ledger

FAILURES_BEFORE_PAUSE = 5
LONGEST_REST = HOUR


def count_failure(s: Services, job: Job, run: Run, reason: str) -> None:
    failures = job.failures + 1
    resting_until = s.clock.now() + min(s.settings.min_interval * 2 ** min(failures, 16), LONGEST_REST)
    s.store.update(job, failures=failures, resting_until=resting_until)
    if waiting := ledger.waiting_run(s, job):
        s.store.update(waiting, retry_at=resting_until)
    elif job.kind == "wakeup" and job.next_at is None and job.ending in (None, "fired") and not run.final:
        ledger.revive_job(s, job)
        s.store.update(job, next_at=max(resting_until, run.latest_at + 1))
    ledger.end_if_spent(s, job)
    if job.ending in ("fired", "finished"):
        s.alert(job, "failed", f"Its last run failed: {reason}")
    elif job.ending is None and failures >= FAILURES_BEFORE_PAUSE:
        pause(s, job, f"paused after {failures} failures in a row; the last: {reason}")
        s.alert(job, "paused", f"It was {job.reason}. To go on: wakeloop resume {job.id}")


def count_success(s: Services, job: Job) -> None:
    if job.failures or job.alert:
        s.store.update(job, failures=0, resting_until=0, alert=None)


def pause(s: Services, job: Job, reason: str | None = None) -> None:
    s.store.update(job, paused=True, reason=reason or job.reason)
    for run in ledger.open_runs(s, job):
        if run.state in ("due", "held") and run.sent_at is None:
            ledger.move(s, run, "skipped", "the job was paused")
    if job.watched:
        s.store.run("UPDATE watches SET quiet = quiet + slots, slot = NULL, slots = 0 WHERE id = ?", job.id)
        s.changed(job.owner, topic=WATCHES)
    ledger.end_if_spent(s, job)
