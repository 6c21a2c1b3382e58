"""What an agent is started with for one turn."""

from dataclasses import replace
from typing import NamedTuple

from ..access import requests
from ..delivery.label import command_name, due_event
from ..jobs import prompts
from ..ports.agents import Agent, Launch, Turn
from ..ports.delivery import Delivery
from ..ports.worktrees import Worktree
from ..services import Services, atomic
from ..store.records import MICRO, Job, Request, Schedule
from .editing import require_attended


class Briefing(NamedTuple):
    turn: Turn
    agent: Agent
    job: Job
    needs_worktree: Schedule | None
    from_person: bool
    """The turn's text is a person's answer."""


@atomic
def brief_agent(s: Services, run_id: str, composed: str | None) -> Briefing:
    """`composed` is the text of a conversation's run, which the outbox has made."""
    run, agent_run = s.store.runs.get(run_id), s.store.agent_runs.get(run_id)
    job, schedule = s.store.jobs.get(run.job), s.store.schedules.find(run.job)
    launch = Launch.of(schedule) if schedule else Launch(s.store.conversations.get(run.conversation).host)
    agent = s.agents.find(replace(launch, agent=agent_run.agent or launch.agent))
    if schedule:
        require_attended(schedule, agent)
    agent_run.agent = agent.name
    s.store.save(agent_run)
    owed = s.store.requests.owed_to(run.id)
    text, skill, typed_by_person = agent_run.follow_up or composed, None, agent_run.follow_up is not None
    if text is None:
        body = prompts.resolve(s, job.prompt, job.project, run.conversation)
        text = due_event(job, run, body, Delivery("", True, command_prefix=None if owed else agent.command_prefix)).text
        skill, typed_by_person = (
            None if owed else command_name(body),
            body == job.prompt and not (job.watched or job.creator),
        )
    turn = Turn(
        run=run.id,
        key=agent_run.key,
        launch=replace(launch, agent=agent.name),
        repo=agent_run.repo,
        folder=agent_run.folder or agent_run.repo,
        text=f"{_going_on(owed)}\n{text}" if owed else text,
        skill=skill,
        session=agent_run.session,
        planning=agent_run.planning,
        text_is_untrusted=not typed_by_person,
        session_cost_usd=agent_run.session_microusd / MICRO,
    )
    return Briefing(turn, agent, job, None if agent_run.folder else schedule, bool(agent_run.follow_up and not owed))


def _going_on(answered: Request) -> str:
    verdict = "allowed it, so make that same request again" if answered.answer == requests.ALLOW else "denied it"
    return (
        "[wakeloop: your last turn was cut short while it waited for permission, and that action was not carried out. "
        f"The user has since {verdict}. Go on from there without redoing finished work. The task was:]"
    )


@atomic
def note_worktree(s: Services, run_id: str, tree: Worktree) -> None:
    agent_run = s.store.agent_runs.get(run_id)
    agent_run.folder, agent_run.git_folder = tree.folder, tree.git_folder
    agent_run.base, agent_run.base_commit = tree.base, tree.base_commit
    agent_run.branch = agent_run.work_branch = tree.branch
    s.store.save(agent_run)
