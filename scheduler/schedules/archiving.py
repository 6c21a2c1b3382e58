"""Closing a schedule's runs. A run counts as archived only once all that it made is kept."""

from ..delivery import turns
from ..errors import Refusal
from ..jobs import failures, ledger, notices, states
from ..jobs.finding import find_run
from ..ports.worktrees import Saved, Work
from ..services import Services, atomic
from ..store.records import AgentRun, Job, Run


@atomic
def record_noop(s: Services, run_id: str, summary: str, work: Work) -> Run:
    """`work` is what the worktree has just been found to hold."""
    summary, run, agent_run = turns.checked_summary(summary), s.store.runs.get(run_id), s.store.agent_runs.get(run_id)
    if work.kinds:
        raise Refusal(
            f"This run has {' and '.join(work.kinds)}, so it is not a no-op and stays open. "
            "Finish the work and report it, or undo it first."
        )
    if run.state != "started":
        raise Refusal(f"There is no open run: {run.id} is {run.state}.")
    run.summary, agent_run.archive_state = summary, "requested"
    s.store.save(agent_run)
    ledger.move(s, run, "noop")
    failures.count_success(s, s.store.jobs.get(run.job))
    return run


def archive(s: Services, run_id: str, *, save: bool) -> tuple[Run, list[str]]:
    """At a person's word. It calls git, so it blocks."""
    run = find_run(s, run_id)
    if not run.fresh:
        raise Refusal(f"Run {run.id} belongs to a conversation. Only a schedule's runs are archived.")
    agent_run = s.store.agent_runs.find(run.id)
    here = agent_run is not None and agent_run.machine == s.machine
    if agent_run and agent_run.folder and here and not save and s.worktrees.has_uncommitted(agent_run):
        raise Refusal(
            f"Run {run.id} has uncommitted changes in {agent_run.folder}. Commit or discard them there, "
            f"or use `wakeloop archive {run.id} --save` to commit them to {agent_run.branch}."
        )
    agent_run = _request(s, run.id)
    if agent_run is None:
        notes = list[str]()
    elif agent_run.archive_state == "archived":
        notes = whereabouts(Saved(agent_run.work_branch, tuple((agent_run.refs or "").splitlines()), agent_run.kept))
    elif agent_run.node or not here:
        notes = [f"`wakeloop serve` now stops its agent and keeps its work. `wakeloop runs {run.id}` will say where."]
        s.signal_servers()
    else:
        saved = remove_worktree(s, agent_run, even_without_repo=save)
        record_removal(s, run.id, saved, announce=False)
        if isinstance(saved, str):
            raise Refusal(f"Run {run.id} stays open: {saved}")
        notes = whereabouts(saved)
    return s.store.runs.get(run.id), notes


@atomic
def _request(s: Services, run_id: str) -> AgentRun | None:
    """From here on, no answer can start its agent again."""
    run, agent_run = s.store.runs.get(run_id), s.store.agent_runs.find(run_id)
    if agent_run and agent_run.archive_state == "open":
        agent_run.archive_state = "requested"
        s.store.save(agent_run)
    if run.closed_at is None:
        ledger.drop(s, s.store.jobs.get(run.job), run, "cancelled", "user", "it was archived")
    return agent_run


def remove_worktree(s: Services, agent_run: AgentRun, *, even_without_repo: bool = False) -> Saved | str:
    """Where its work is now, or why the worktree must stay. It blocks, and does not use the store."""
    try:
        if agent_run.folder:
            return s.worktrees.remove(agent_run, even_without_repo=even_without_repo)
        s.worktrees.abandon(agent_run.repo, agent_run.id)
    except (Refusal, OSError) as refusal:
        return str(refusal)
    return Saved()


def remove_if_settled(s: Services, agent_run: AgentRun) -> Saved | str | None:
    """The same, for a run that is to be archived or whose work is merged or gone. None for any other."""
    try:
        if agent_run.archive_state == "open" and agent_run.folder and not s.worktrees.is_settled(agent_run):
            return None
    except (Refusal, OSError):
        return None  # What cannot be read just now stays as it is.
    return remove_worktree(s, agent_run)


@atomic
def record_removal(s: Services, run_id: str, saved: Saved | str, *, announce: bool) -> None:
    run, agent_run = s.store.runs.get(run_id), s.store.agent_runs.get(run_id)
    job = s.store.jobs.get(run.job)
    if agent_run.archive_state == "archived":
        return
    if isinstance(saved, str):
        keep_open(s, job, run, agent_run, saved)
        return
    asked_for = agent_run.archive_state == "requested"
    note_saved(s, agent_run, saved)
    run.closed_at = s.clock.now()  # Its history, and so its kept files, count their days from here.
    s.store.save(run)
    notices.clear(s, job, ["unarchived"])
    if announce and (saved.kept or saved.refs or (asked_for and saved.branch)):
        s.announce(job, " ".join([f"Run {run.id} was archived.", *whereabouts(saved)]))
    states.end_if_spent(s, job)
    s.signal_servers()


def note_saved(s: Services, agent_run: AgentRun, saved: Saved) -> None:
    agent_run.archive_state, agent_run.folder = "archived", None
    agent_run.work_branch, agent_run.refs, agent_run.kept = saved.branch, "\n".join(saved.refs) or None, saved.kept
    s.store.save(agent_run)


def keep_open(s: Services, job: Job, run: Run, agent_run: AgentRun, why: str) -> None:
    agent_run.archive_state = "open"
    s.store.save(agent_run)
    notices.post(s, job, "unarchived", f"Run {run.id} stays open, so later slots are skipped: {why}", run)


def whereabouts(saved: Saved) -> list[str]:
    place = "under" if (saved.branch or "").startswith("refs/") else "on the branch"
    notes = [f"Its work is {place} {saved.branch}."] * bool(saved.branch)
    notes += [f"Its other commits are under {', '.join(saved.refs)}."] * bool(saved.refs)
    return notes + [f"Files that git does not keep are in {saved.kept}"] * bool(saved.kept)


@atomic
def forget_kept(s: Services, run_id: str) -> None:
    agent_run = s.store.agent_runs.get(run_id)
    agent_run.kept = None
    s.store.save(agent_run)
