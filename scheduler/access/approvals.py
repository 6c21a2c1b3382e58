"""What a model asks for that only a person may allow: a command to watch, or a schedule."""

import json
import shlex
from hashlib import blake2s
from typing import NamedTuple

from ..errors import Refusal
from ..jobs import lifecycle, slots
from ..services import Services, atomic
from ..store.records import WATCHES, Job, Schedule, Watch
from ..text import printable

Pin = dict[str, str]


class Request(NamedTuple):
    job: Job
    description: str
    """Everything that the person is agreeing to."""
    pin: Pin | None
    """What the command's files hold now; None if there is no command."""
    granted: bool
    """Earlier approvals and the settings already cover all of it."""

    @property
    def digest(self) -> str:
        return blake2s(repr((self.description, self.pin)).encode(), digest_size=12).hexdigest()


def pending(s: Services, job_id: str) -> Request:
    job = lifecycle.find(s, job_id)
    if not job.needs_approval:
        raise Refusal(f"Job {job.id} is not waiting for approval. `wakeloop list` shows which are.")
    schedule, watch = s.store.find(Schedule, job.id), s.store.find(Watch, job.id)
    lines: list[str] = []
    pin, granted = None, True
    if schedule:
        lines += [f"Start a fresh, attended agent in {job.project}, {job.human}, as {schedule.name!r}. Its prompt:"]
        lines += [f"  {printable(line)}" for line in job.prompt.split("\n")]
        granted = s.settings.model_schedules == "allow"
    if watch and watch.needs_pin:
        pin = s.checker.pin(watch, job.project)
        lines += [
            f"Run this command in {job.project}, {job.human}, with no sandbox and without asking again:",
            f"  {printable(shlex.join([watch.program or '', *watch.words[1:]]))}",
            f"You are asked again if any of these changes: {printable(', '.join(pin))}.",
            "Anything else that it loads or runs is not checked.",
        ]
        granted = granted and _approved_pin(s, job, watch) == pin
    return Request(job, "\n".join(lines), pin, granted)


@atomic
def approve(s: Services, request: Request) -> Job:
    """Approve exactly what the person was shown."""
    job = lifecycle.find(s, request.job.id)
    if request.pin is not None:
        key = _key(job, s.store.get(Watch, job.id))
        upsert = "INSERT INTO approvals VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET pin = excluded.pin"
        s.store.run(upsert, key, json.dumps(request.pin))
    if job.needs_approval:
        s.store.update(job, needs_approval=False, paused=False, reason=None)
        slots.skip_passed(s, job, "it was waiting for approval")
    s.changed(job.owner)
    s.changed(job.owner, topic=WATCHES)
    return job


@atomic
def announce(s: Services, job_id: str) -> None:
    s.alert(s.store.get(Job, job_id), "approval", f"It waits for your approval: wakeloop approve {job_id}")


@atomic
def revoke_if_changed(s: Services, job_id: str, pin: Pin) -> str | None:
    """Stop a job whose command is no longer what was approved, and say what changed."""
    job = s.store.get(Job, job_id)
    approved = _approved_pin(s, job, s.store.get(Watch, job_id)) or {}
    changed = sorted(path for path in pin.keys() | approved.keys() if pin.get(path) != approved.get(path))
    if not changed:
        return None
    reason = f"{printable(', '.join(changed))} changed since its command was approved"
    s.store.update(job, needs_approval=True, paused=True, reason=reason, alert=None)
    announce(s, job_id)
    return f"{reason}. It is stopped until the user runs `wakeloop approve {job.id}`."


def _key(job: Job, watch: Watch) -> str:
    return blake2s(repr((job.project, watch.program, watch.words)).encode()).hexdigest()


def _approved_pin(s: Services, job: Job, watch: Watch) -> Pin | None:
    return json.loads(s.store.value("SELECT pin FROM approvals WHERE id = ?", _key(job, watch)) or "null")
