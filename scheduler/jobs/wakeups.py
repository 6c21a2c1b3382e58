"""Self-paced loops. A chain of wakeups with one prompt is one job that is armed again and again."""

from typing import NamedTuple

from ..delivery.conversations import Identity
from ..errors import Refusal, shown
from ..services import Services, atomic
from ..store.records import Conversation, Job, Run
from ..time.durations import HOUR, SECOND, format_duration
from ..time.instants import iso
from . import ledger, lifecycle
from .prompts import check_prompt
from .timing import Timing

LONGEST_DELAY = HOUR
LONGEST_REASON = 500
CHAIN_LAPSES_AFTER = 2 * HOUR
"""Where no host reports a turn's end, a wakeup set this long after the last one starts a new loop."""


class Armed(NamedTuple):
    job: Job
    delay_ms: int
    clamped: bool
    notes: list[str]


@atomic
def arm(s: Services, who: Identity, delay_seconds: float, prompt: str, reason: str) -> Armed:
    s.require_enabled()
    check_prompt(prompt, self_paced=True)
    if len(reason) > LONGEST_REASON or "\0" in reason:
        raise Refusal(f"reason {shown(reason)} must be at most {LONGEST_REASON} characters, with no NUL. Shorten it.")
    now, floor = s.clock.now(), s.settings.min_interval
    asked = delay_seconds * SECOND
    delay = round(max(floor, min(asked, LONGEST_DELAY)))
    expires_at: int | None = now + s.settings.expiry
    notes: list[str] = []
    _refuse_if_just_deleted(s, who.id)
    job = _current(s, who.id)
    # Rewording the prompt from inside a loop continues the chain, so it does not buy another week.
    if job and (job.prompt == prompt or job.ending == "fired"):
        expires_at = job.expires_at
        last = s.store.find(Run, job.last_run)
        if expires_at is not None and (now >= expires_at or (last and last.final)):
            raise Refusal(
                f"This loop expires at {iso(expires_at, job.timezone)} and has had its final run. "
                "Stop here and tell the user, who can start a new one."
            )
        if last and expires_at is not None and now + delay > expires_at:
            delay = max(floor, expires_at - now)
            notes.append("The loop is about to expire, so this wakeup is its final one.")
    if job and job.prompt != prompt:
        notes.append(f"This replaced the loop {job.id} ({shown(job.prompt)}), which has ended.")
        lifecycle.remove(s, job, "a new wakeup replaced it")
        job = None
    human = f"self-paced, in {format_duration(delay)}"
    if job:
        if waiting := ledger.waiting_run(s, job):
            ledger.move(s, waiting, "cancelled", "a new wakeup replaced it")
        ledger.revive_job(s, job)
        # A clock that stepped back must not give two wakeups the same slot.
        slot = now + delay
        while s.store.run("SELECT 1 FROM runs WHERE job = ? AND slot = ?", job.id, slot):
            slot += 1
        s.store.update(job, spec=str(delay), human=human, next_at=slot, reason=reason)
        s.changed(who.id, slot)
        if job.paused:
            notes.append(f"The loop is paused, and waits until the user runs `wakeloop resume {job.id}`.")
    else:
        timing = Timing("wakeup", str(delay), s.settings.zone_name, False, now + delay, human)
        job = lifecycle.new_job(s, s.store.new_id(Job), timing, prompt, who.project, who.id, who.id)
        job.expires_at, job.reason = expires_at, reason
        ledger.add_job(s, job)
    s.store.update(s.store.get(Conversation, who.id), active_at=now)
    return Armed(job, delay, abs(delay - asked) >= 1, notes)


@atomic
def stop(s: Services, conversation_id: str, reason: str) -> Job | None:
    """End the conversation's loop, and return it if there was one."""
    job = _current(s, conversation_id)
    if job:
        lifecycle.remove(s, job, reason)
        last = s.store.find(Run, job.last_run)
        if last and not last.reason:
            s.store.update(last, reason=f"the loop ended: {reason}")
    return job


def _refuse_if_just_deleted(s: Services, conversation_id: str) -> None:
    """The turn that was under way when a person deleted a loop must not start it again."""
    deleted = "creator = ? AND kind = 'wakeup' AND ending = 'deleted' AND reason = ? ORDER BY created_at DESC"
    job = s.store.first(Job, deleted, conversation_id, lifecycle.DELETED_BY_USER)
    if job and lifecycle.is_in_its_turn(s, job):
        raise Refusal(f"The user deleted this loop ({job.id}) during this turn. Finish without setting a wakeup.")


def _current(s: Services, conversation_id: str) -> Job | None:
    """The pending wakeup, or the one whose turn is under way."""
    return s.store.first(
        Job,
        "creator = ? AND kind = 'wakeup' AND (ending IS NULL OR (ending = 'fired' AND ended_at > ?)) "
        "ORDER BY created_at DESC",
        *(conversation_id, s.clock.now() - CHAIN_LAPSES_AFTER),
    )
