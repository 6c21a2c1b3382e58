"""Give a job another cadence or zone."""

from dataclasses import replace

from ..errors import Refusal
from ..services import Services
from ..store.records import Job
from ..time.instants import iso
from ..time.triggers import When, trigger_of
from . import ledger, slots
from .timing import Timing, plan_timing


def plan_retiming(s: Services, job: Job, when: When) -> Timing | None:
    """What `when` leaves out stays as it is. None if nothing would change."""
    trigger = trigger_of(job)
    if not trigger.editable:
        raise Refusal(f"{job.id} is a {job.trigger}, which has no cadence to change.")
    old, zone = trigger.written(job), job.timezone if when.timezone is None else when.timezone
    if when.days or when.times:
        when = replace(when, days=when.days or old.days, times=when.times or old.times)
    elif not (when.cron or when.every or when.at):
        when = old
    # A one-off that was written as a cadence stays one when that cadence is changed.
    when = replace(when, timezone=zone, recurring=False if old.recurring is False else None)
    # From the latest slot that ran, if the clock has stepped back, so that none runs twice.
    timing = plan_timing(when, s.settings, max(s.clock.now(), s.store.runs.latest_slot(job.id)), job.id)
    same = (timing.trigger, timing.spec) == (job.trigger, job.spec) and (not when.at or timing.first == job.anchor_at)
    if same and timing.timezone == job.timezone:
        return None
    if same and when.every:  # An interval does not depend on its zone, so its countdown goes on.
        human = timing.human if timing.recurring else f"once at {iso(job.anchor_at, timing.timezone)}"
        return replace(timing, first=job.next_at, anchor_at=job.anchor_at, human=human)
    return timing


def retime(s: Services, job: Job, timing: Timing) -> None:
    """The caller has already taken away any watch that the new cadence cannot have."""
    passed = None if timing.first == job.next_at else slots.pass_slots(s, job)
    waiting = None if timing.first == job.next_at else ledger.waiting_run(s, job)
    if waiting:
        waiting.final = False
        s.store.save(waiting)
    postponed = waiting and waiting.slot is not None and waiting.sent_at is None and not trigger_of(job).recurring
    if timing.recurring != trigger_of(job).recurring:
        job.expires_at = s.clock.now() + s.settings.expiry if timing.recurring and job.target != "agent" else None
    job.trigger, job.spec, job.timezone, job.human = timing.trigger, timing.spec, timing.timezone, timing.human
    job.anchor_at, job.jitter_ms, job.next_at = timing.anchor_at, timing.jitter_ms, timing.first
    s.store.save(job)
    if waiting and postponed:  # A one-off that is given another time runs then, and not twice.
        ledger.drop(s, job, waiting, "skipped", "user", "the job was edited")
    if passed:
        slots.skip(s, job, passed._replace(final=False), "user", "the job was edited")
