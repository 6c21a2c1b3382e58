"""Past runs, and what waits for a person."""

from ..errors import Missing, shown
from ..services import Services
from ..store.records import Job, Run


def recent_runs(s: Services, job_id: str | None, limit: int, before: int = 2**62) -> list[Run]:
    """Newest first. `before` is a place among one job's runs."""
    if job_id is None:
        return s.store.runs.newest(limit)
    job = s.store.jobs.find(job_id.strip().lower())
    if job is None:
        raise Missing(f"There is no job {shown(job_id)}. `wakeloop list` shows the ids.")
    return s.store.runs.newest_of(job.id, limit, before)


def latest_of_each(s: Services, jobs: list[Job], count: int) -> dict[str, list[Run]]:
    """Each job's last few runs, oldest first."""
    latest: dict[str, list[Run]] = {job.id: [] for job in jobs}
    for run in sorted(s.store.runs.last_few_of(jobs, count), key=lambda run: run.number):
        latest[run.job].append(run)
    return latest


def runs_needing_a_person(s: Services, limit: int) -> list[Run]:
    """Those to answer, then those to archive."""
    waiting = s.store.requests.waiting_runs(limit)
    asking = s.store.runs.by_id(waiting)
    ended = [run for run in s.store.runs.unarchived() if run.closed_at is not None]
    return [asking[run_id] for run_id in waiting if run_id in asking] + ended[:limit]


def read_transcript(s: Services, run_id: str) -> list[tuple[str, str]]:
    """With the pieces of each of the agent's messages joined."""
    entries: list[tuple[str, str]] = []
    for speaker, text in s.store.transcripts.of(run_id):
        if speaker == "agent" and entries and entries[-1][0] == "agent":
            text = entries.pop()[1] + text
        entries.append((speaker, text))
    return entries
