"""Jobs and runs as users see them, in tool results and on the command line."""

from contextlib import suppress
from typing import Any

from ..delivery.conversations import BACKGROUND_ROUTE
from ..delivery.label import is_by_hand, is_late
from ..jobs.slots import UNREADABLE
from ..jobs.timing import When
from ..ports import Delivery
from ..schedules.agent_runs import AGENT_ROUTE
from ..schedules.servers import is_served
from ..services import Services
from ..store.records import MICRO, SCHEDULES, AgentRun, Conversation, Job, Run, Schedule, Watch
from ..time.instants import iso

View = dict[str, Any]


def delivery_view(delivery: Delivery) -> View:
    return {
        "route": delivery.route,
        "wakesWhenIdle": delivery.wakes,
        "betweenTurns": delivery.between_turns,
        "note": delivery.note,
    }


def job_view(job: Job) -> View:
    return {
        "id": job.id,
        "humanSchedule": job.human,
        "recurring": job.recurring,
        "durable": job.durable,
        "nextFireAt": None if job.paused else shown_time(job.next_at, job.timezone),
        "expiresAt": shown_time(job.expires_at, job.timezone),
    }


def run_view(run: Run, timezone: str) -> View:
    return {
        "id": run.id,
        "job": run.job,
        "due": shown_time(run.due_at, timezone),
        "state": run.state,
        "reason": run.reason,
        "summary": run.summary,
        "late": is_late(run),
        "missed": run.missed,
        "merged": run.merged,
    }


def watch_view(job: Job, watch: Watch) -> View:
    return {
        "command": watch.words or None,
        "files": watch.files,
        "checks": watch.checks,
        "turnsSpent": job.turn_count,
        "turnsSaved": watch.quiet,
        "failure": watch.failure,
    }


def job_details(s: Services, jobs: list[Job]) -> list[View]:
    """For people, who see every conversation."""
    last_runs = s.store.by_id(Run, [job.last_run for job in jobs])
    owners = s.store.by_id(Conversation, [job.owner for job in jobs])
    schedules = s.store.by_id(Schedule, [job.id for job in jobs if job.owner == SCHEDULES])
    watches = s.store.by_id(Watch, [job.id for job in jobs if job.watched])
    nodes = {owner.node for owner in owners.values() if owner.node}
    live_nodes = {node for node in nodes if s.peers.is_alive(node)}
    served = bool(schedules) and is_served(s)

    def status(job: Job, owner: Conversation | None) -> str:
        if job.paused:
            return "needs approval" if job.needs_approval else "paused"
        if job.owner == SCHEDULES:
            return "active" if served else "not served"
        return "active" if owner and owner.node in live_nodes else "closed"

    return [
        job_view(job)
        | {
            "name": schedule.name if (schedule := schedules.get(job.id)) else None,
            "prompt": job.prompt,
            "kind": job.kind,
            "timezone": job.timezone,
            "status": status(job, owner := owners.get(job.owner)),
            "paused": job.paused,
            "reason": job.reason,
            "conversation": owner and owner.id,
            "host": owner and owner.host,
            "repo": job.project,
            "turnsSpent": job.turn_count,
            "maxRuns": job.max_runs,
            "watch": watch_view(job, watch) if (watch := watches.get(job.id)) else None,
            "lastRun": run_view(last, job.timezone) if (last := last_runs.get(job.last_run)) else None,
        }
        | _cadence_view(job)
        | (_schedule_view(schedule) if schedule else {})
        for job in jobs
    ]


def _cadence_view(job: Job) -> View:
    when = When()
    with suppress(*UNREADABLE):
        when = When.of(job)
    return {"cron": when.cron, "every": when.every, "at": when.at, "days": when.days, "times": when.times}


def _schedule_view(schedule: Schedule) -> View:
    return {
        "agent": schedule.agent,
        "model": schedule.model,
        "effort": schedule.effort,
        "base": schedule.base,
        "autopilot": schedule.autopilot,
        "planFirst": schedule.plan_first,
        "dailyTokens": schedule.daily_tokens,
        "dailyCost": schedule.daily_microusd and schedule.daily_microusd / MICRO,
    }


def run_details(s: Services, runs: list[Run]) -> list[View]:
    jobs = s.store.by_id(Job, [run.job for run in runs])
    agent_runs = s.store.by_id(AgentRun, [run.id for run in runs if run.route in (AGENT_ROUTE, BACKGROUND_ROUTE)])
    return [
        run_view(run, zone := job.timezone if (job := jobs.get(run.job)) else "UTC")
        | {
            "sentAt": shown_time(run.sent_at, zone),
            "route": run.route,
            "conversation": None if run.conversation == SCHEDULES else run.conversation,
            "final": run.final,
            "repeat": run.repeat,
            "byHand": bool(job and is_by_hand(job, run)),
            "archived": run.closed_at is not None if run.conversation == SCHEDULES else None,
        }
        | (_agent_run_view(agent_run) if (agent_run := agent_runs.get(run.id)) else {})
        for run in runs
    ]


def _agent_run_view(agent_run: AgentRun) -> View:
    return {
        "agent": agent_run.agent,
        "worktree": agent_run.folder,
        "branch": agent_run.branch,
        "asking": agent_run.asking,
        "asked": agent_run.asked,
        "question": agent_run.question,
        "reply": agent_run.reply,
        "tokens": agent_run.tokens,
        "cost": agent_run.microusd / MICRO,
    }


def shown_time(instant: int | None, timezone: str) -> str | None:
    try:
        return None if instant is None else iso(instant, timezone)
    except UNREADABLE:
        return None  # A damaged job must still be listed, or nobody could delete it.
