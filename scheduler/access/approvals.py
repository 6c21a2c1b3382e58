"""What a model asks for that only a person may allow: a command to watch, or a schedule."""

import shlex
from hashlib import blake2s
from typing import NamedTuple

from ..errors import Refusal
from ..jobs import states, steering
from ..jobs.creating import Created
from ..jobs.finding import find_job
from ..ports.agents import Launch
from ..ports.watches import Pin
from ..services import Services, atomic
from ..store.content import Content, Part
from ..store.records import MICRO, Job, Request, Schedule, Watch
from ..text import printable
from . import requests


class Pending(NamedTuple):
    job: Job
    request: Request
    content: Content
    """Everything that the person is agreeing to."""
    pin: Pin | None
    """What the command's files hold now; None if there is no command."""
    granted: bool
    """Earlier approvals and the settings already cover all of it."""


def pending(s: Services, job_id: str) -> Pending:
    """The job's stored request. If what it would allow has changed, a new one takes its place."""
    job, content, pin, granted = _examine(s, job_id)
    request = s.store.requests.open_for_job(job.id)
    if request is None or request.fingerprint != requests.fingerprint(content, pin):
        request = _renew(s, job.id, content, pin)
    return Pending(job, request, requests.content_of(s, request), pin, granted)


@atomic
def _renew(s: Services, job_id: str, content: Content, pin: Pin | None) -> Request:
    _unapproved(s, job_id)
    current = s.store.requests.open_for_job(job_id)
    if current and current.fingerprint == requests.fingerprint(content, pin):
        return current
    s.store.requests.withdraw_for_job(job_id, s.clock.now())
    return requests.open_request(s, job_id, None, "approval", content, pin)


@atomic
def approve(s: Services, job_id: str, request_id: str) -> Created:
    """Approve exactly what the person was shown."""
    job, content, pin, _ = _examine(s, job_id)
    request = s.store.requests.open_for_job(job.id)
    if request is None or request.id != request_id or request.fingerprint != requests.fingerprint(content, pin):
        raise Refusal(f"What job {job.id} asks for has changed since it was shown. Read it again.")
    if not request.whole:
        raise Refusal(f"What job {job.id} would run cannot be shown whole, so it cannot be approved. Delete it.")
    if pin is not None:
        s.store.approvals.set(_key(job, s.store.watches.get(job.id)), pin.files)
    requests.settle(s, request, requests.ALLOW)
    return Created(job, steering.activate(s, job, "it was waiting for approval"))


def announce(s: Services, job: Job) -> None:
    s.announce(job, f"Job {job.id} waits for your approval: wakeloop approve {job.id}")


@atomic
def revoke_if_changed(s: Services, job_id: str, pin: Pin | str) -> str | None:
    """Stop a job whose command is no longer what was approved, and say why. A text says why there is no pin."""
    job = s.store.jobs.get(job_id)
    if isinstance(pin, str):
        reason = f"what its command runs can no longer be worked out ({pin})"
    else:
        approved = s.store.approvals.files(_key(job, s.store.watches.get(job_id))) or {}
        changed = sorted(path for path in pin.files | approved if pin.files.get(path) != approved.get(path))
        if not changed:
            return None
        reason = f"{printable(', '.join(changed))} changed since its command was approved"
    if job.state in ("active", "paused"):
        states.move(s, job, "unapproved", "approval", reason, f"To go on: wakeloop approve {job.id}")
    return f"{reason}. It is stopped until the user runs `wakeloop approve {job.id}`."


def _unapproved(s: Services, job_id: str) -> Job:
    job = find_job(s, job_id)
    if job.state != "unapproved":
        raise Refusal(f"Job {job.id} is not waiting for approval. `wakeloop list` shows which are.")
    return job


def _examine(s: Services, job_id: str) -> tuple[Job, Content, Pin | None, bool]:
    job = _unapproved(s, job_id)
    schedule, watch = s.store.schedules.find(job.id), s.store.watches.find(job.id)
    parts = [Part("text", job.reason, "Why you are asked again")] if job.reason else []
    pin, whole, granted = None, True, schedule is None or s.settings.model_schedules == "allow"
    if watch and watch.command:
        parts.append(Part("command", shlex.join([watch.program or "", *watch.words[1:]]), "Watched command"))
    if watch and watch.needs_pin:
        try:
            pin = s.checker.pin(watch, job.project)
            parts.append(Part("text", _describe_pin(pin), "How it runs"))
        except Refusal as refusal:
            parts.append(Part("text", str(refusal), "How it runs"))
            whole = False
        granted = granted and pin is not None and s.store.approvals.files(_key(job, watch)) == pin.files
    facts = {"Repo": job.project, "When": job.human, "Watched files": watch and watch.files, "Most runs": job.max_runs}
    if job.target == "project":
        facts["Lasts"] = "beyond this conversation"
    if schedule:
        facts |= _describe_schedule(s, job, schedule)
    parts.append(
        Part("text", "\n".join(f"{name}: {printable(str(value))}" for name, value in facts.items() if value), "Details")
    )
    parts.append(Part("text", job.prompt, "Prompt"))
    title = f"Start a fresh agent on a schedule, as {job.name!r}" if schedule else "Run a command again and again"
    return job, Content(title, tuple(parts), whole), pin, granted


def _describe_pin(pin: Pin) -> str:
    lines = [
        "With no sandbox, and without asking again.",
        f"You are asked again if any of these changes: {printable(', '.join(pin.files))}.",
        "It runs project code that the agent can change."
        if pin.runs_project_code
        else "Anything else that it loads is not checked.",
    ]
    return "\n".join(lines)


def _describe_schedule(s: Services, job: Job, schedule: Schedule) -> dict[str, str | int | None]:
    try:
        agent = s.agents.find(Launch.of(schedule), installed=False)
        name, acts = agent.name, agent.notes[0]
    except Refusal as refusal:
        name, acts = schedule.agent, str(refusal)
    return {
        "Agent": name,
        "How it acts": acts,
        "Plan first": "yes" * schedule.plan_first,
        "Model": schedule.model,
        "Effort": schedule.effort,
        "Base": schedule.base,
        "Tokens a day": schedule.daily_tokens,
        "Dollars a day": schedule.daily_microusd and f"{schedule.daily_microusd / MICRO:g}",
    }


def _key(job: Job, watch: Watch) -> str:
    return blake2s(repr((job.project, watch.program, watch.words)).encode()).hexdigest()
