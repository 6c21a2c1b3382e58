"""Self-paced loops. A chain of wakeups with one prompt is one job that is armed again and again."""

from typing import NamedTuple

from ..errors import Refusal, shown
from ..services import Services, atomic
from ..store.records import Cause, Identity, Job, Run
from ..time.durations import HOUR, SECOND, format_duration
from ..time.instants import iso
from ..time.triggers import trigger_of
from . import ledger, states, steering
from .creating import check_token_room, new_job
from .finding import is_in_its_turn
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
    if job and (job.prompt == prompt or job.state == "fired"):
        expires_at = job.expires_at
        last = s.store.runs.find(job.last_run)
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
        steering.remove(s, job, "agent", "a new wakeup replaced it")
        job = None
    human = f"self-paced, in {format_duration(delay)}"
    if job:
        # A clock that stepped back must not give two wakeups the same slot.
        slot = now + delay
        while s.store.runs.has_slot(job.id, slot):
            slot += 1
        job.spec, job.human, job.next_at, job.reason = str(delay), human, slot, reason
        states.revive(s, job)
        s.store.save(job)
        if waiting := ledger.waiting_run(s, job):
            ledger.drop(s, job, waiting, "cancelled", "agent", "a new wakeup replaced it")
        s.job_changed(job, slot)
        if job.state == "paused":
            notes.append(f"The loop is paused, and waits until the user runs `wakeloop resume {job.id}`.")
    else:
        check_token_room(s, who)
        timing = Timing("wakeup", str(delay), s.settings.zone_name, now + delay, human)
        job = new_job(s, s.store.jobs.new_id(), timing, prompt, who.project, "conversation", who)
        job.expires_at, job.reason = expires_at, reason
        states.add(s, job)
    s.store.conversations.set_active_at(who.id, now)
    return Armed(job, delay, abs(delay - asked) >= 1, notes)


@atomic
def stop(s: Services, conversation_id: str, cause: Cause, reason: str) -> Job | None:
    """End the conversation's loop, and return it if there was one."""
    job = _current(s, conversation_id)
    if job:
        steering.remove(s, job, cause, reason)
        last = s.store.runs.find(job.last_run)
        if last and not last.reason:
            ledger.explain(s, last, f"the loop ended: {reason}")
    return job


def end_if_not_rearmed(s: Services, job: Job, run: Run, reason: str) -> None:
    """The turn of `run` is over. If it was a loop's and set no wakeup, the loop ends."""
    if not trigger_of(job).self_paced or job.next_at is not None or ledger.waiting_run(s, job):
        return
    if job.is_live or job.state == "fired":
        states.move(s, job, "finished", "as planned" if run.final else "loop ended", reason)
        ledger.explain(s, run, run.reason or f"the loop ended: {reason}")


def _refuse_if_just_deleted(s: Services, conversation_id: str) -> None:
    """The turn that was under way when a person deleted a loop must not start it again."""
    job = s.store.jobs.loop_deleted_by_user(conversation_id)
    if job and is_in_its_turn(s, job):
        raise Refusal(f"The user deleted this loop ({job.id}) during this turn. Finish without setting a wakeup.")


def _current(s: Services, conversation_id: str) -> Job | None:
    return s.store.jobs.current_loop(conversation_id, s.clock.now() - CHAIN_LAPSES_AFTER)
