"""Which of the schedules' runs may start: overlap, budgets, back-off, holds and room."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time

from ..errors import Refusal
from ..jobs import ledger, slots
from ..services import Services, atomic
from ..store.records import MICRO, SCHEDULES, AgentRun, Job, Run, Schedule
from ..time.clock import NEVER
from ..time.durations import DAY, MINUTE, format_duration
from ..time.instants import find_zone, first_reaching, to_local
from . import agent_runs
from .ports import Launch

OTHER_NODES_WAIT = MINUTE
"""How long a run that this machine cannot start is left for one that can."""


@dataclass
class Admitted:
    starting: list[str] = field(default_factory=list[str])
    to_review: list[str] = field(default_factory=list[str])
    """Finished runs that block a new one, and may have been merged since."""
    needs_hold_check: bool = False
    look_at: int = NEVER


@dataclass(frozen=True)
class Gate:
    """What this process knows that the store does not."""

    reviewed: frozenset[str]
    hold_checked: bool
    hold_reason: str | None


@atomic
def admit(s: Services, gate: Gate) -> Admitted:
    admitted = Admitted()
    if s.settings.disable:
        return admitted
    slots.claim_due(s, SCHEDULES)
    queued = ledger.runs_in(s, SCHEDULES, "held") + ledger.runs_in(s, SCHEDULES, "due")
    room = s.settings.max_working - agent_runs.working_count(s) if queued else 0
    for run in queued:
        job = s.store.get(Job, run.job)
        resumed = s.store.find(AgentRun, run.id)
        if resumed is None and _stopped(s, job, run, gate, admitted):
            continue
        if resumed.machine != s.machine if resumed else _left_for_another_machine(s, job, run, admitted):
            continue
        if run.retry_at > s.clock.now():
            _hold(s, run, "backing off after a failure")
            admitted.look_at = min(admitted.look_at, run.retry_at)
        elif room <= 0:
            _hold(s, run, f"{s.settings.max_working} runs are already working (max_working)")
        elif not gate.hold_checked:
            admitted.needs_hold_check = True
        elif gate.hold_reason:
            _hold(s, run, gate.hold_reason)
        else:
            agent_runs.begin(s, job, run)
            admitted.starting.append(run.id)
            room -= 1
    admitted.look_at = min(admitted.look_at, slots.next_slot(s, SCHEDULES) or NEVER)
    return admitted


def _stopped(s: Services, job: Job, run: Run, gate: Gate, admitted: Admitted) -> bool:
    """Skip the run if it must not start at all. Also true while an earlier run is being looked at."""
    if earlier := blocking_run(s, job, run):
        if earlier.state in ("done", "failed") and earlier.id not in gate.reviewed:
            admitted.to_review.append(earlier.id)
        else:
            skip_for_overlap(s, job, run, earlier)
    elif s.clock.now() - run.latest_at > s.settings.catch_up:
        ledger.move(s, run, "skipped", f"it waited longer than catch_up ({format_duration(s.settings.catch_up)})")
    elif spent := _over_budget(s, job):
        ledger.move(s, run, "skipped", spent)
    else:
        return False
    ledger.end_if_spent(s, job)
    return True


def blocking_run(s: Services, job: Job, run: Run | None = None) -> Run | None:
    return next((other for other in ledger.open_runs(s, job) if run is None or other.number < run.number), None)


def skip_for_overlap(s: Services, job: Job, run: Run, earlier: Run) -> None:
    ledger.move(s, run, "skipped", f"its previous run, {earlier.id}, is still open ({earlier.state})")
    schedule, now = s.store.get(Schedule, job.id), s.clock.now()
    s.store.update(schedule, skipped=schedule.skipped + 1 + run.missed + run.merged)
    if now - schedule.reminded_at >= DAY:
        s.store.update(schedule, reminded_at=now)
        s.announce(
            job.id,
            f"{schedule.skipped} skipped so far, because run {earlier.id} is still open ({earlier.state}). "
            f"To free it: wakeloop archive {earlier.id}",
        )


def _over_budget(s: Services, job: Job) -> str | None:
    schedule = s.store.get(Schedule, job.id)
    if not (schedule.daily_tokens or schedule.daily_microusd):
        return None
    zone = find_zone(job.timezone)
    midnight = first_reaching(datetime.combine(to_local(s.clock.now(), zone).date(), time()), zone)
    [(tokens, microusd)] = s.store.run(
        "SELECT COALESCE(SUM(tokens), 0), COALESCE(SUM(microusd), 0) FROM runs JOIN agent_runs USING (id) "
        "WHERE conversation = ? AND sent_at >= ? AND job = ?",
        *(SCHEDULES, midnight, job.id),
    )
    if schedule.daily_tokens and tokens >= schedule.daily_tokens:
        reason = f"today's runs used {tokens} tokens; the daily cap is {schedule.daily_tokens}"
    elif schedule.daily_microusd and microusd >= schedule.daily_microusd:
        reason = f"today's runs cost ${microusd / MICRO:.2f}; the daily cap is ${schedule.daily_microusd / MICRO:.2f}"
    else:
        return None
    if schedule.capped_at < midnight:
        s.store.update(schedule, capped_at=s.clock.now())
        s.announce(job.id, f"It is skipped until tomorrow: {reason}.")
    return reason


def _left_for_another_machine(s: Services, job: Job, run: Run, admitted: Admitted) -> bool:
    """If no machine can run it, this one goes ahead, and the run fails with the reason."""
    if not s.store.run("SELECT 1 FROM servers WHERE machine <> ? LIMIT 1", s.machine):
        return False
    if run.state == "due" and s.clock.now() >= run.due_at + OTHER_NODES_WAIT:
        return False
    with suppress(Refusal):
        s.agents.find(Launch.of(s.store.get(Schedule, job.id)))
        if os.path.isdir(job.project):
            return False
    if run.state == "due":
        admitted.look_at = min(admitted.look_at, run.due_at + OTHER_NODES_WAIT)
    return True


def _hold(s: Services, run: Run, reason: str) -> None:
    if (run.state, run.reason) != ("held", reason):
        ledger.move(s, run, "held", reason)
