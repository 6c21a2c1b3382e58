"""Read past runs, and keep the store small."""

from ..delivery import conversations
from ..errors import Missing, shown
from ..jobs import ledger, slots
from ..services import Services, atomic
from ..store.records import SCHEDULES, Job, Run
from ..time.durations import DAY

KEPT_FOR = 30 * DAY
MOST_PRUNED_AT_ONCE = 500


def recent_runs(s: Services, job_id: str | None, limit: int, before: int = 2**62) -> list[Run]:
    """Newest first. `before` is a place among one job's runs."""
    if job_id is None:
        return s.store.all(Run, "TRUE ORDER BY due_at DESC, number DESC LIMIT ?", limit)
    job = s.store.find(Job, job_id.strip().lower())
    if job is None:
        raise Missing(f"There is no job {shown(job_id)}. `wakeloop list` shows the ids.")
    return s.store.all(Run, "job = ? AND number < ? ORDER BY number DESC LIMIT ?", job.id, before, limit)


def latest_of_each(s: Services, jobs: list[Job], count: int) -> dict[str, list[Run]]:
    """Each job's last few runs, oldest first."""
    latest: dict[str, list[Run]] = {job.id: [] for job in jobs}
    if ran := [job for job in jobs if job.run_count]:
        wanted = " OR ".join(["(job = ? AND number > ?)"] * len(ran))
        for run in s.store.all(Run, wanted, *(value for job in ran for value in (job.id, job.run_count - count))):
            latest[run.job].append(run)
    return {job_id: sorted(runs, key=lambda run: run.number) for job_id, runs in latest.items()}


def needing_a_person(s: Services, limit: int) -> tuple[list[Job], list[Run]]:
    """Jobs to approve, and runs to answer or archive."""
    unapproved = s.store.all(Job, "ending IS NULL AND paused = TRUE AND needs_approval LIMIT ?", limit)
    asking = "id IN (SELECT id FROM agent_runs WHERE asking IS NOT NULL) LIMIT ?"
    finished = "conversation = ? AND state IN ('done', 'failed') AND closed_at IS NULL ORDER BY due_at LIMIT ?"
    return unapproved, s.store.all(Run, asking, limit) + s.store.all(Run, finished, SCHEDULES, limit)


@atomic
def tidy(s: Services) -> bool:
    """Settle what nobody is looking after and prune what is old, a little at a time. True if more is left."""
    now = s.clock.now()
    limit = f"LIMIT {MOST_PRUNED_AT_ONCE}"
    closed = (
        f"COALESCE({{0}}, '') <> '{SCHEDULES}' "
        "AND NOT EXISTS (SELECT 1 FROM conversations WHERE conversations.id = {0} AND node IS NOT NULL)"
    )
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
    unheard_of = "state IN ('sent', 'started', 'noop') AND conversation <> ? AND sent_at < ?"
    for run in s.store.all(Run, f"closed_at IS NULL AND {unheard_of}", SCHEDULES, now - DAY):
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
    s.store.run("DELETE FROM tokens WHERE expires_at < ?", now)
    s.store.run(
        "DELETE FROM conversations WHERE node IS NULL AND active_at < ? AND job_count = 0 "
        "AND NOT EXISTS (SELECT 1 FROM jobs WHERE creator = conversations.id AND kind = 'wakeup') "
        "AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation = conversations.id AND position IS NOT NULL)",
        old,
    )
    return MOST_PRUNED_AT_ONCE in (len(runs), len(ended))
