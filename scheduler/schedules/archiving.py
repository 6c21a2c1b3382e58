"""Closing a schedule's runs without ever destroying work. These call git, so they block."""

from typing import NamedTuple

from ..delivery import turns
from ..errors import Refusal
from ..jobs import failures, ledger, lifecycle
from ..services import Services, atomic
from ..store.records import SCHEDULES, AgentRun, Job, Run
from . import admission, agent_runs
from .servers import serving_notes


class Archived(NamedTuple):
    run: Run
    kept_branch: str | None


def record_noop(s: Services, run_id: str, summary: str, work: list[str]) -> Run:
    """`work` is what a look at the worktree has just found."""
    summary = turns.checked_summary(summary)
    if work:
        raise Refusal(
            f"This run has {' and '.join(work)}, so it is not a no-op and stays open. "
            "Finish the work and report it, or undo it first."
        )
    return _close_quietly(s, run_id, summary)


@atomic
def _close_quietly(s: Services, run_id: str, summary: str) -> Run:
    run = s.store.get(Run, run_id)
    if run.state != "started":
        raise Refusal(f"There is no open run: {run.id} is {run.state}.")
    ledger.move(s, run, "noop", summary=summary)
    failures.count_success(s, s.store.get(Job, run.job))
    return run


def archive(s: Services, run_id: str, *, save: bool) -> Archived:
    run = agent_runs.find_run(s, run_id)
    if run.conversation != SCHEDULES:
        raise Refusal(f"Run {run.id} belongs to a conversation. Only a schedule's runs are archived.")
    agent_run, branch = s.store.find(AgentRun, run.id), None
    if agent_run and agent_run.folder and agent_run.machine == s.machine:
        if not save and s.worktrees.has_uncommitted(agent_run):
            raise Refusal(
                f"Run {run.id} has uncommitted changes in {agent_run.folder}. Commit or discard them there, "
                f"or use `wakeloop archive {run.id} --save` to commit them to {agent_run.branch}."
            )
        if agent_run.node is None:
            branch = s.worktrees.remove(agent_run)
            forget_worktree(s, run.id, branch)
    # A worktree that is in use, or on another machine, is removed by its server, which saves what is in it.
    return Archived(close(s, run.id), branch)


@atomic
def close(s: Services, run_id: str, reason: str | None = None) -> Run:
    run = s.store.get(Run, run_id)
    if run.state in ledger.TRANSITIONS:
        ledger.move(s, run, "cancelled", "it was archived")
        s.store.run("UPDATE agent_runs SET asking = NULL, question = NULL WHERE id = ?", run.id)
        ledger.end_if_spent(s, s.store.get(Job, run.job))
    elif run.closed_at is None:
        s.store.update(run, closed_at=s.clock.now(), reason=reason or run.reason)
    s.changed(SCHEDULES)
    return run


@atomic
def forget_worktree(s: Services, run_id: str, kept_branch: str | None) -> None:
    s.store.update(s.store.get(AgentRun, run_id), folder=None, branch=kept_branch)


def reviewable(s: Services) -> list[AgentRun]:
    """Runs on this machine whose agent has gone, and that are still open or still have a worktree."""
    ended = "SELECT id FROM runs WHERE conversation = ? AND state IN ('done', 'failed') AND closed_at IS NULL"
    closed = "EXISTS (SELECT 1 FROM runs WHERE runs.id = agent_runs.id AND closed_at IS NOT NULL)"
    found = s.store.all(AgentRun, f"id IN ({ended})", SCHEDULES) + s.store.all(
        AgentRun, f"folder IS NOT NULL AND {closed}"
    )
    return [agent_run for agent_run in found if agent_run.node is None and agent_run.machine == s.machine]


def run_now(s: Services, job_id: str) -> tuple[Run, list[str]]:
    """Run any job by hand. A schedule whose previous run is open is skipped at once."""
    job = lifecycle.find(s, job_id)
    if job.owner != SCHEDULES:
        return lifecycle.run_now(s, job.id)
    for agent_run in reviewable(s):
        run = s.store.get(Run, agent_run.id)
        if run.job == job.id and run.closed_at is None and s.worktrees.is_settled(agent_run):
            close(s, run.id)
    return _start_by_hand(s, job.id)


@atomic
def _start_by_hand(s: Services, job_id: str) -> tuple[Run, list[str]]:
    job = lifecycle.runnable(s, job_id)
    earlier = admission.blocking_run(s, job)
    run = ledger.record(s, job, None)
    if earlier:
        admission.skip_for_overlap(s, job, run, earlier)
        return run, [f"It was skipped: {run.reason}. To free it: wakeloop archive {earlier.id}"]
    s.changed(SCHEDULES)
    return run, serving_notes(s)
