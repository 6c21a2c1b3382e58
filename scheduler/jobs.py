"""Create, list, delete, pause and run jobs. Every way in calls these."""

from hashlib import blake2s
from typing import NamedTuple

from . import conversations, failures, ledger, slots
from .cadence import cadence_of
from .conversations import Identity, project_scope
from .core import Scheduler, atomic
from .durations import format_duration
from .errors import Missing, Refusal, shown
from .outbox import CONNECTION_ROUTES
from .records import Conversation, Job, Run
from .timing import When, plan_timing

LONGEST_PROMPT_BYTES = 65_536
PAGE_SIZE = 100


class Created(NamedTuple):
    job: Job
    notes: list[str]


class Deleted(NamedTuple):
    job: Job
    unreceived: list[Run]
    """Runs that had already left for the host."""


def check_prompt(prompt: str) -> None:
    size = len(prompt.encode(errors="replace"))
    if not prompt.strip():
        raise Refusal("prompt is empty. Give the text that the agent should act on.")
    if size > LONGEST_PROMPT_BYTES:
        raise Refusal(
            f"prompt is {size} bytes; the limit is {LONGEST_PROMPT_BYTES}. Put the detail in a file and name the file."
        )
    if "\0" in prompt:
        raise Refusal(f"prompt has a NUL character at position {prompt.index(chr(0))}, which no host takes. Remove it.")


@atomic
def create(s: Scheduler, who: Identity, prompt: str, when: When, *, durable: bool = False) -> Created:
    s.require_enabled()
    check_prompt(prompt)
    now, job_id = s.clock.now(), s.store.new_id(Job)
    timing = plan_timing(when, s.settings, now, job_id)
    scope = project_scope(who) if durable else who.id
    arguments = (scope, timing.kind, timing.spec, timing.timezone, timing.recurring, prompt)
    fingerprint = blake2s(repr(arguments).encode(), digest_size=16).hexdigest()
    if same := s.store.first(Job, "fingerprint = ? AND ending IS NULL AND next_at IS NOT NULL", fingerprint):
        paused = " It is paused; the user can run `wakeloop resume`." if same.paused else ""
        return Created(same, [f"An identical job already exists, so no new one was made.{paused}"])
    conversation = s.store.get(Conversation, who.id)
    if conversation.job_count >= s.settings.max_jobs:
        raise Refusal(
            f"This conversation has {conversation.job_count} jobs; the limit is {s.settings.max_jobs} (max_jobs). "
            "Delete one with CronDelete first."
        )
    job = Job(
        id=job_id,
        kind=timing.kind,
        spec=timing.spec,
        timezone=timing.timezone,
        human=timing.human,
        prompt=prompt,
        recurring=timing.recurring,
        durable=durable,
        scope=scope,
        creator=who.id,
        owner=who.id,
        project=who.project,
        fingerprint=fingerprint,
        created_at=now,
        started_at=now,
        next_at=timing.first,
        expires_at=now + s.settings.expiry if timing.recurring else None,
        jitter_ms=timing.jitter_ms,
    )
    notes = list(timing.notes)
    if job.expires_at and cadence_of(job).after(timing.first) > job.expires_at:
        notes.append(
            f"Only one run fits before this job expires in {format_duration(s.settings.expiry)}. "
            f"The user can lift the limit with `wakeloop edit {job.id} --no-expiry`."
        )
    s.store.update(conversation, active_at=now)
    return Created(ledger.add_job(s, job), notes)


def find(s: Scheduler, job_id: str, who: Identity | None = None) -> Job:
    """A live job. With `who`, only one in that conversation's scope; a person sees them all."""
    job = s.store.find(Job, job_id.strip().lower())
    lister = "CronList" if who else "`wakeloop list`"
    if job is None or (who and job.scope not in (who.id, project_scope(who))):
        raise Missing(
            f"There is no job {shown(job_id)}{' in this conversation' if who else ''}. {lister} shows the ids."
        )
    if job.ending:
        ended = "was already deleted" if job.ending == "deleted" else "has already run for the last time"
        raise Missing(f"Job {job.id} {ended}. {lister} shows the jobs that remain.")
    return job


def page(s: Scheduler, who: Identity, cursor: str | None) -> tuple[list[Job], str | None]:
    """A conversation's jobs, oldest first: unlike due times, that order holds still between pages."""
    created, _, job_id = (cursor or "0-").partition("-")
    if not (created.isascii() and created.isdigit() and len(created) < 16):
        raise Refusal(f"cursor {shown(cursor)} is not a nextCursor from CronList. Leave it out for the first page.")
    after = f"scope = ? AND ending IS NULL AND (created_at, id) > (?, ?) ORDER BY created_at, id LIMIT {PAGE_SIZE + 1}"
    found = [
        job for scope in (who.id, project_scope(who)) for job in s.store.all(Job, after, scope, int(created), job_id)
    ]
    found.sort(key=lambda job: (job.created_at, job.id))
    last = found[PAGE_SIZE - 1] if len(found) > PAGE_SIZE else None
    return found[:PAGE_SIZE], last and f"{last.created_at}-{last.id}"


def everything(s: Scheduler) -> list[Job]:
    """Every live job, soonest first and paused last."""
    return s.store.all(Job, "ending IS NULL ORDER BY paused, COALESCE(next_at, 0), id")


@atomic
def delete(s: Scheduler, job_id: str, who: Identity | None = None) -> Deleted:
    return remove(s, find(s, job_id, who), "the job was deleted")


def remove(s: Scheduler, job: Job, reason: str) -> Deleted:
    if job.paused:
        slots.skip_passed(s, job, "the job was paused")
    elif job.ending is None:
        slots.skip_passed(s, job, reason)
    unreceived: list[Run] = []
    for run in ledger.open_runs(s, job):
        if run.state == "due":
            ledger.move(s, run, "cancelled", reason)
        elif run.state == "sent":
            unreceived.append(run)
    ledger.end_job(s, job, "deleted")
    if unreceived:
        s.changed(job.owner)
    return Deleted(job, unreceived)


def unrecalled_notes(s: Scheduler, unreceived: list[Run]) -> list[str]:
    """Name the runs of a deleted job that may still reach the model."""
    return [
        f"Run {run.id} was already sent by {run.route} and cannot be recalled; it may still arrive."
        for run in s.store.by_id(Run, [run.id for run in unreceived]).values()
        if run.state == "sent" and run.route not in CONNECTION_ROUTES
    ]


@atomic
def pause(s: Scheduler, job_id: str) -> Job:
    job = find(s, job_id)
    failures.pause(s, job)
    return job


@atomic
def resume(s: Scheduler, job_id: str) -> Job:
    job = find(s, job_id)
    if job.paused:
        s.store.update(job, paused=False, failures=0, resting_until=0, alert=None, reason=None)
        if job.kind != "wakeup":
            slots.skip_passed(s, job, "the job was paused")
        elif job.next_at is not None and job.next_at <= s.clock.now():
            # Skipping its only slot would end the loop that the user is asking to go on with.
            s.store.update(job, next_at=s.clock.now() + s.settings.min_interval)
        s.changed(job.owner)
    return job


@atomic
def run_now(s: Scheduler, job_id: str) -> tuple[Run, list[str]]:
    s.require_enabled()
    job = find(s, job_id)
    notes: list[str] = []
    if run := ledger.waiting_run(s, job):
        s.store.update(run, retry_at=0)
        notes.append("A run of this job was already waiting, so no second one was added.")
    else:
        run = ledger.record(s, job, None)
    if not conversations.is_open(s, s.store.find(Conversation, job.owner)):
        notes.append("Its conversation is closed, so the run waits until one opens.")
    s.changed(job.owner)
    return run, notes


@atomic
def lift_expiry(s: Scheduler, job_id: str) -> Job:
    job = find(s, job_id)
    s.store.update(job, expires_at=None)
    if (waiting := ledger.waiting_run(s, job)) and waiting.final:
        s.store.update(waiting, final=False)
        if job.recurring:
            s.store.update(job, next_at=cadence_of(job).after(waiting.latest_at))
            s.changed(job.owner)
    return job
