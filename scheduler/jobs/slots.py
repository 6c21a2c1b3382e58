"""Move jobs past their due slots, so that each slot is accounted for exactly once."""

from typing import NamedTuple

from ..errors import Refusal
from ..services import Services
from ..store.records import Job
from ..time.cadence import cadence_of
from ..time.clock import NEVER
from ..time.durations import format_duration
from ..time.instants import find_zone
from ..watches import checks
from . import ledger

ACTIVE = "ending IS NULL AND NOT paused"
"""Spelled as in the index, which is otherwise not used."""
MOST_CLAIMED_AT_ONCE = 500
UNREADABLE = (Refusal, ValueError, TypeError, ArithmeticError)
"""What working with a damaged row can raise."""


class Passed(NamedTuple):
    missed: int
    latest: int
    following: int | None
    final: bool


def next_slot(s: Services, owner: str) -> int | None:
    # The bound hides a damaged value, which SQLite sorts after every number.
    return s.store.value(f"SELECT MIN(next_at) FROM jobs WHERE owner = ? AND {ACTIVE} AND next_at < ?", owner, NEVER)


def claim_due(s: Services, owner: str) -> None:
    now = s.clock.now()
    due = f"owner = ? AND {ACTIVE} AND next_at <= ? ORDER BY next_at LIMIT {MOST_CLAIMED_AT_ONCE}"
    for job in s.store.all(Job, due + s.store.database.skip_locked, owner, now):
        if job.paused:
            _set_aside(s, job)
        elif passed := _pass_slots(s, job, now):
            _claim(s, job, passed, now)


def skip_passed(s: Services, job: Job, reason: str, *, ends: bool = True) -> None:
    """Record the slots up to now as one skipped run."""
    if passed := _pass_slots(s, job, s.clock.now()):
        _skip(s, job, passed, reason, ends)


def is_last_wakeup(s: Services, job: Job, slot: int) -> bool:
    return job.expires_at is not None and slot + s.settings.min_interval > job.expires_at


def _claim(s: Services, job: Job, passed: Passed, now: int) -> None:
    if now - passed.latest > s.settings.catch_up:
        _skip(s, job, passed, f"missed by more than catch_up ({format_duration(s.settings.catch_up)})")
    elif job.watched:
        checks.request_check(s, job, passed.latest, 1 + passed.missed, passed.final)
    else:
        ledger.record_or_merge(s, job, passed.latest, passed.missed, passed.final)


def _skip(s: Services, job: Job, passed: Passed, reason: str, ends: bool = True) -> None:
    ledger.move(s, ledger.record(s, job, passed.latest, passed.missed, passed.final), "skipped", reason)
    if job.watched and passed.final:
        s.store.run("UPDATE watches SET final = TRUE WHERE id = ?", job.id)
    if ends:
        ledger.end_if_spent(s, job)


def _pass_slots(s: Services, job: Job, now: int) -> Passed | None:
    if job.next_at is None or job.next_at > now:
        return None
    try:
        passed = _count_slots(s, job, job.next_at, now)
    except UNREADABLE as error:
        job.mark_damaged(f"its stored cadence cannot be read ({error})")
        _set_aside(s, job)
        return None
    s.store.update(job, next_at=passed.following)
    return passed


def _set_aside(s: Services, job: Job) -> None:
    """Pause a damaged job, on the record, so that the others go on."""
    ledger.move(s, ledger.record(s, job, None), "failed", job.reason)
    s.store.update(job, paused=True, reason=job.reason)
    s.alert(job, "damaged", f"It was paused: {job.reason}.")


def _count_slots(s: Services, job: Job, first: int, now: int) -> Passed:
    find_zone(job.timezone)
    if not job.recurring:
        return Passed(0, first, None, job.kind == "wakeup" and is_last_wakeup(s, job, first))
    cadence = cadence_of(job)
    missed, latest = cadence.between(first, now if job.expires_at is None else min(now, job.expires_at))
    following = cadence.after(latest)
    final = job.expires_at is not None and following > job.expires_at
    return Passed(missed, latest, None if final else following, final)
