"""Create, delete, pause and run jobs. Every way in calls these."""

from hashlib import blake2s
from typing import NamedTuple

from ..delivery import conversations
from ..delivery.conversations import Identity, project_scope
from ..errors import Missing, Refusal, shown
from ..ports import CONNECTION_ROUTES
from ..services import Services, atomic
from ..store.records import WATCHES, Conversation, Job, Run
from ..time.cadence import cadence_of
from ..time.durations import format_duration
from ..time.instants import find_zone
from . import failures, ledger, slots
from .gate import WatchRequest, set_watch
from .prompts import check_prompt
from .timing import Timing, When, plan_timing

DELETED_BY_USER = "the user deleted it"


class Created(NamedTuple):
    job: Job
    notes: list[str]


class Deleted(NamedTuple):
    job: Job
    unreceived: list[Run]
    """Runs that had already left for the host."""


def check_room(s: Services, who: Identity) -> None:
    count = s.store.value("SELECT job_count FROM conversations WHERE id = ?", who.id)
    if count >= s.settings.max_jobs:
        raise Refusal(
            f"This conversation has {count} jobs; the limit is {s.settings.max_jobs} (max_jobs). "
            "Delete one with CronDelete first."
        )


def new_job(s: Services, job_id: str, timing: Timing, prompt: str, project: str, scope: str, creator: str) -> Job:
    now = s.clock.now()
    return Job(
        id=job_id,
        kind=timing.kind,
        spec=timing.spec,
        timezone=timing.timezone,
        human=timing.human,
        prompt=prompt,
        recurring=timing.recurring,
        durable=False,
        scope=scope,
        creator=creator,
        owner=creator,
        project=project,
        fingerprint="",
        created_at=now,
        started_at=timing.first - int(timing.spec) if timing.kind == "every" else now,
        next_at=None if timing.kind == "monitor" else timing.first,
        jitter_ms=timing.jitter_ms,
    )


@atomic
def create(
    s: Services,
    who: Identity,
    prompt: str,
    when: When,
    *,
    durable: bool = False,
    watching: WatchRequest = WatchRequest(),  # noqa: B008 (it is frozen)
    max_runs: int | None = None,
) -> Created:
    s.require_enabled()
    check_prompt(prompt)
    now, job_id = s.clock.now(), s.store.new_id(Job)
    if watching.command and not (when.cron or when.every or when.at):
        if durable or when.recurring is False:
            raise Refusal(
                "A watch with no cadence runs until this conversation ends, so it cannot be durable or one-off."
            )
        timing = Timing(
            "monitor", "", find_zone(when.timezone or s.settings.zone_name).key, True, now, "on each new output"
        )
    else:
        timing = plan_timing(when, s.settings, now, job_id)
    scope = project_scope(who) if durable else who.id
    arguments = (scope, timing.kind, timing.spec, timing.timezone, timing.recurring, prompt, watching, max_runs)
    fingerprint = blake2s(repr(arguments).encode(), digest_size=16).hexdigest()
    same = s.store.first(Job, "fingerprint = ? AND ending IS NULL AND (next_at IS NOT NULL OR watched)", fingerprint)
    if same:
        paused = " It is paused; the user can run `wakeloop resume`." if same.paused and not same.needs_approval else ""
        return Created(same, [f"An identical job already exists, so no new one was made.{paused}"])
    check_room(s, who)
    job = new_job(s, job_id, timing, prompt, who.project, scope, who.id)
    job.durable, job.fingerprint, job.max_runs = durable, fingerprint, max_runs
    job.expires_at = now + s.settings.expiry if timing.recurring else None
    notes = list(timing.notes)
    if job.expires_at and job.next_at and cadence_of(job).after(job.next_at) > job.expires_at:
        notes.append(
            f"Only one run fits before this job expires in {format_duration(s.settings.expiry)}. "
            f"The user can lift the limit with `wakeloop edit {job.id} --no-expiry`."
        )
    ledger.add_job(s, job)
    set_watch(s, job, watching, by_model=True)
    return Created(job, notes)


def find(s: Services, job_id: str, who: Identity | None = None) -> Job:
    """A live job. With `who`, only one in that conversation's scope; a person sees them all."""
    job = s.store.find(Job, job_id.strip().lower())
    lister = "CronList" if who else "`wakeloop list`"
    if job is None or (who and job.scope not in (who.id, project_scope(who))):
        raise Missing(
            f"There is no job {shown(job_id)}{' in this conversation' if who else ''}. {lister} shows the ids."
        )
    if job.ending and not (job.ending == "fired" and job.kind == "wakeup" and is_in_its_turn(s, job)):
        ended = "was already deleted" if job.ending == "deleted" else "has already run for the last time"
        raise Missing(f"Job {job.id} {ended}. {lister} shows the jobs that remain.")
    return job


def is_in_its_turn(s: Services, job: Job) -> bool:
    """A self-paced loop has no pending wakeup during its own turn, but it has not ended."""
    return bool(ledger.open_runs(s, job)) and s.store.get(Conversation, job.creator).busy_until > s.clock.now()


@atomic
def delete(s: Services, job_id: str, who: Identity | None = None) -> Deleted:
    job = find(s, job_id, who)
    if who is None:
        s.store.update(job, reason=DELETED_BY_USER)
    return remove(s, job, "the job was deleted")


def remove(s: Services, job: Job, reason: str) -> Deleted:
    if job.paused:
        slots.skip_passed(s, job, "the job was paused")
    elif job.ending is None:
        slots.skip_passed(s, job, reason)
    unreceived: list[Run] = []
    for run in ledger.open_runs(s, job):
        if run.state in ("due", "held"):
            ledger.move(s, run, "cancelled", reason)
        elif run.state == "sent":
            unreceived.append(run)
    ledger.end_job(s, job, "deleted")
    if unreceived:
        s.changed(job.owner)
    return Deleted(job, unreceived)


def unrecalled_notes(s: Services, unreceived: list[Run]) -> list[str]:
    """Name the runs of a deleted job that may still reach the model."""
    return [
        f"Run {run.id} was already sent by {run.route} and cannot be recalled; it may still arrive."
        for run in s.store.by_id(Run, [run.id for run in unreceived]).values()
        if run.state == "sent" and run.route not in CONNECTION_ROUTES
    ]


@atomic
def pause(s: Services, job_id: str) -> Job:
    job = find(s, job_id)
    failures.pause(s, job)
    return job


@atomic
def resume(s: Services, job_id: str) -> Job:
    job = _approved(find(s, job_id))
    if job.paused and ledger.is_at_max_runs(job):
        raise Refusal(f"Job {job.id} has had its {job.max_runs} runs. Raise the limit with `wakeloop edit --max-runs`.")
    if job.paused:
        s.changed(job.owner, topic=WATCHES)
        s.store.update(job, paused=False, failures=0, resting_until=0, alert=None, reason=None)
        if job.kind != "wakeup":
            slots.skip_passed(s, job, "the job was paused")
        elif job.next_at is not None and job.next_at <= s.clock.now():
            # Skipping its only slot would end the loop that the user is asking to go on with.
            s.store.update(job, next_at=s.clock.now() + s.settings.min_interval)
        s.changed(job.owner)
    return job


def runnable(s: Services, job_id: str) -> Job:
    s.require_enabled()
    return _approved(find(s, job_id))


def _approved(job: Job) -> Job:
    if job.needs_approval:
        raise Refusal(f"Job {job.id} has not been approved. Run `wakeloop approve {job.id}` first.")
    return job


@atomic
def run_now(s: Services, job_id: str) -> tuple[Run, list[str]]:
    job = runnable(s, job_id)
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
def lift_expiry(s: Services, job_id: str) -> Job:
    job = find(s, job_id)
    s.store.update(job, expires_at=None)
    if (waiting := ledger.waiting_run(s, job)) and waiting.final:
        s.store.update(waiting, final=False)
        if job.recurring and job.kind != "monitor" and not ledger.is_at_max_runs(job):
            s.store.update(job, next_at=cadence_of(job).after(waiting.latest_at))
            s.changed(job.owner)
    return job
