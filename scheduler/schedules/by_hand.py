"""Run any job now, at a person's word."""

from ..jobs import ledger, steering
from ..jobs.finding import find_job
from ..services import Services, atomic
from ..store.records import Run
from . import admission, archiving


def run_now(s: Services, job_id: str) -> tuple[Run, list[str]]:
    """A schedule whose previous run is open is skipped at once. It may call git, so it blocks."""
    job = find_job(s, job_id)
    if job.target != "agent":
        return steering.run_now(s, job.id)
    ended = {run.id for run in s.store.runs.unarchived(job.id)}
    for agent_run in s.store.agent_runs.ended_unarchived(s.machine):
        if agent_run.id in ended and (saved := archiving.remove_if_settled(s, agent_run)):
            archiving.record_removal(s, agent_run.id, saved, announce=True)
    return _start(s, job.id)


@atomic
def _start(s: Services, job_id: str) -> tuple[Run, list[str]]:
    job = steering.runnable(s, job_id)
    earlier = admission.blocking_run(s, job)
    run = ledger.record(s, job, None)
    if earlier:
        admission.skip_for_overlap(s, job, run, earlier)
        return run, [f"It was skipped: {run.reason}. To free it: wakeloop archive {earlier.id}"]
    s.job_changed(job)
    return run, steering.waiting_notes(s, job)
