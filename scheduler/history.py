"""Read past runs, and keep the store small."""

from . import conversations, ledger, slots
from .core import Scheduler, atomic
from .durations import DAY
from .errors import Missing, shown
from .records import Job, Run

KEPT_FOR = 30 * DAY
MOST_PRUNED_AT_ONCE = 500


def recent_runs(s: Scheduler, job_id: str | None, limit: int) -> list[Run]:
    """Newest first."""
    if job_id is None:
        return s.store.all(Run, "TRUE ORDER BY due_at DESC, number DESC LIMIT ?", limit)
    job = s.store.find(Job, job_id.strip().lower())
    if job is None:
        raise Missing(f"There is no job {shown(job_id)}. `wakeloop list` shows the ids.")
    return s.store.all(Run, "job = ? ORDER BY number DESC LIMIT ?", job.id, limit)


@atomic
def tidy(s: Scheduler) -> bool:
    """Settle what nobody is looking after and prune what is old, a little at a time. True if more is left."""
    now = s.clock.now()
    limit = f"LIMIT {MOST_PRUNED_AT_ONCE}"
    closed = "NOT EXISTS (SELECT 1 FROM conversations WHERE conversations.id = {} AND node IS NOT NULL)"
    stale = now - s.settings.catch_up
    # Whatever happens next, these can no longer run.
    over = s.store.all(
        Job,
        "ending IS NULL AND next_at < ? AND (expires_at < ? OR (NOT recurring AND kind <> 'wakeup')) "
        f"AND (paused OR {closed.format('owner')}) {limit}",
        *(stale, stale),
    )
    for job in over:
        slots.skip_passed(s, job, "the job was paused" if job.paused else conversations.CLOSED)
    for run in s.store.all(Run, f"closed_at IS NULL AND state = 'due' AND {closed.format('conversation')}"):
        conversations.skip_if_stale(s, run)
    for run in s.store.all(Run, "closed_at IS NULL AND state <> 'due' AND sent_at < ?", now - DAY):
        ledger.close(s, run)
        s.changed(run.conversation)

    old = now - KEPT_FOR
    runs = s.store.run(
        f"DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE due_at < ? AND closed_at < ? {limit}) RETURNING id",
        *(old, old),
    )
    ended = s.store.run(
        "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE ended_at < ? AND (run_count = 0 OR ended_at < ?) "
        f"AND NOT EXISTS (SELECT 1 FROM runs WHERE job = jobs.id) {limit}) RETURNING id",
        *(now - DAY, old),
    )
    s.store.run(
        "DELETE FROM conversations WHERE node IS NULL AND active_at < ? AND job_count = 0 "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE creator = conversations.id AND kind = 'wakeup') "
        "AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation = conversations.id AND position IS NOT NULL)",
        old,
    )
    return MOST_PRUNED_AT_ONCE in (len(runs), len(ended))
