"""Which of the schedules' runs may start: overlap, budgets, back-off, holds and room."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time

from ..errors import Refusal
from ..jobs import ledger, notices, slots
from ..ports.agents import Launch
from ..services import Services, atomic
from ..store.records import MICRO, Job, Run
from ..text import brief
from ..time.clock import NEVER
from ..time.durations import DAY, MINUTE, format_duration
from ..time.instants import find_zone, first_reaching, to_local
from . import agent_runs

OTHER_NODES_WAIT = MINUTE
"""How long a run that this machine cannot start is left for one that can."""


@dataclass
class Admitted:
    to_review: list[str] = field(default_factory=list[str])
    """Finished runs that block a new one, and may have been merged since."""
    needs_hold_check: bool = False
    check_at: int = NEVER


@dataclass(frozen=True)
class Known:
    """What this process knows that the store does not."""

    reviewed: frozenset[str]
    hold_checked: bool
    hold_reason: str | None


@atomic
def admit(s: Services, known: Known) -> Admitted:
    admitted = Admitted()
    if s.settings.disable:
        return admitted
    slots.claim_due(s, None)
    queued = s.store.runs.open_in(None, "held") + s.store.runs.open_in(None, "due")
    room = s.settings.max_working - s.store.agent_runs.working_on(s.machine) if queued else 0
    for run in queued:
        job, resumed = s.store.jobs.get(run.job), s.store.agent_runs.find(run.id)
        if resumed is None and _stopped(s, job, run, known, admitted):
            continue
        if resumed.machine != s.machine if resumed else _left_for_another_machine(s, job, run, admitted):
            continue
        if run.retry_at > s.clock.now():
            ledger.move(s, run, "held", "backing off after a failure")
            admitted.check_at = min(admitted.check_at, run.retry_at)
        elif room <= 0:
            ledger.move(s, run, "held", f"{s.settings.max_working} runs are already working (max_working)")
        elif not known.hold_checked:
            admitted.needs_hold_check = True
        elif known.hold_reason:
            ledger.move(s, run, "held", known.hold_reason)
        else:
            s.store.servers.lock(s.machine)
            agent_runs.begin(s, job, run)
            room -= 1
    admitted.check_at = min(admitted.check_at, s.store.jobs.next_slot(None) or NEVER)
    return admitted


def _stopped(s: Services, job: Job, run: Run, known: Known, admitted: Admitted) -> bool:
    """Skip the run if it must not start at all. Also true while an earlier run is being reviewed."""
    if earlier := blocking_run(s, job, run):
        if earlier.closed_at is not None and earlier.id not in known.reviewed:
            admitted.to_review.append(earlier.id)
        else:
            skip_for_overlap(s, job, run, earlier)
    elif s.clock.now() - run.latest_at > s.settings.catch_up:
        waited = f"it waited longer than catch_up ({format_duration(s.settings.catch_up)})"
        ledger.drop(s, job, run, "skipped", "held", f"{waited}; {run.reason}" if run.reason else waited)
    elif spent := _over_budget(s, job):
        ledger.drop(s, job, run, "skipped", "budget", spent, "Slots are skipped until tomorrow.")
    else:
        return False
    return True


def blocking_run(s: Services, job: Job, run: Run | None = None) -> Run | None:
    if not job.run_count:
        return None
    others = s.store.runs.open_of(job) + s.store.runs.unarchived(job.id)
    return next((other for other in others if run is None or other.number < run.number), None)


def skip_for_overlap(s: Services, job: Job, run: Run, earlier: Run) -> None:
    schedule = s.store.schedules.get(job.id)
    schedule.skipped += 1 + run.missed + run.merged
    s.store.save(schedule)
    still_open = f"is still open ({': '.join(filter(None, [earlier.state, brief(earlier.reason or '', 200)]))})"
    fix = f"To free it: wakeloop archive {earlier.id}"
    posted = ledger.drop(s, job, run, "skipped", "overlap", f"its previous run, {earlier.id}, {still_open}", fix)
    so_far = f"{schedule.skipped} skipped so far, because run {earlier.id} {still_open}. {fix}"
    notices.remind(s, job, so_far, every=DAY, just_posted=posted)


def _over_budget(s: Services, job: Job) -> str | None:
    schedule = s.store.schedules.get(job.id)
    if not (schedule.daily_tokens or schedule.daily_microusd):
        return None
    zone = find_zone(job.timezone)
    midnight = first_reaching(datetime.combine(to_local(s.clock.now(), zone).date(), time()), zone)
    tokens, microusd = s.store.agent_runs.used_since(job.id, midnight)
    if schedule.daily_tokens and tokens >= schedule.daily_tokens:
        return f"today's runs used {tokens} tokens; the daily cap is {schedule.daily_tokens}"
    if schedule.daily_microusd and microusd >= schedule.daily_microusd:
        return f"today's runs cost ${microusd / MICRO:.2f}; the daily cap is ${schedule.daily_microusd / MICRO:.2f}"
    return None


def _left_for_another_machine(s: Services, job: Job, run: Run, admitted: Admitted) -> bool:
    """If no machine can run it, this one goes ahead, and the run fails with the reason."""
    if all(server.machine == s.machine for server in s.store.servers.every()):
        return False
    if run.state == "due" and s.clock.now() >= run.due_at + OTHER_NODES_WAIT:
        return False
    launch = Launch.of(s.store.schedules.get(job.id))
    with suppress(Refusal):
        s.agents.find(launch)
        if os.path.isdir(job.project):
            return False
    if run.state == "due":
        admitted.check_at = min(admitted.check_at, run.due_at + OTHER_NODES_WAIT)
    return True
