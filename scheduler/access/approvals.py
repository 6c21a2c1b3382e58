"""What a model asks for that only a person may allow: a command to watch, or a schedule."""

from hashlib import blake2s
from typing import NamedTuple

from ..errors import Refusal
from ..jobs import states, steering
from ..jobs.creating import Created
from ..jobs.finding import find_job
from ..ports.watches import Pin
from ..services import Services, atomic
from ..store.content import Content
from ..store.records import Job, Request, Watch
from ..text import printable
from . import requests
from .approval_wording import describe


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
    granted = schedule is None or s.settings.model_schedules == "allow"
    if not (watch and watch.needs_pin):
        return job, describe(s, job, schedule, watch, None), None, granted
    try:
        pin = s.checker.pin(watch, job.project)
    except Refusal as refusal:
        return job, describe(s, job, schedule, watch, refusal), None, False
    granted = granted and s.store.approvals.files(_key(job, watch)) == pin.files
    return job, describe(s, job, schedule, watch, pin), pin, granted


def _key(job: Job, watch: Watch) -> str:
    return blake2s(repr((job.project, watch.program, watch.words)).encode()).hexdigest()
