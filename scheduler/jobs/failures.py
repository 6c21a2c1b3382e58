"""A job whose runs keep failing backs off, then pauses."""

from ..services import Services
from ..store.records import Cause, Job, Run
from ..time.durations import HOUR
from ..time.triggers import trigger_of
from . import ledger, notices, states, steering

FAILURES_BEFORE_PAUSE = 5
LONGEST_REST = HOUR


def fail(s: Services, job: Job, run: Run, reason: str, cause: Cause = "failed") -> bool:
    """True if that made a new notice. A run that ended as a no-op before its turn failed stays one."""
    job.failures += 1
    job.resting_until = s.clock.now() + min(s.settings.min_interval * 2 ** min(job.failures, 16), LONGEST_REST)
    waiting = ledger.waiting_run(s, job)
    if waiting and waiting.id != run.id:
        waiting.retry_at = job.resting_until
        s.store.save(waiting)
    elif trigger_of(job).self_paced and job.next_at is None and (job.is_live or job.state == "fired") and not run.final:
        states.revive(s, job)
        job.next_at = max(job.resting_until, run.latest_at + 1)
    s.store.save(job)
    if run.state == "noop":
        ledger.close(s, run)
        said = notices.post(s, job, cause, f"{ledger.name_of(job, run)} had a turn that failed: {reason}.", run)
    else:
        said = ledger.drop(s, job, run, "failed", cause, reason)
    if job.state == "active" and job.failures >= FAILURES_BEFORE_PAUSE:
        why = f"paused after {job.failures} failures in a row; the last: {reason}"
        steering.stop(s, job, "failures", why, f"To go on: wakeloop resume {job.id}")
    return said


def count_success(s: Services, job: Job) -> None:
    job.failures = job.resting_until = 0
    notices.clear(s, job, ("failed", "unreceived", "unarchived"))
    s.store.save(job)
