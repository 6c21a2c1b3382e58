"""Jobs and runs as users see them, in tool results and on the command line."""

from typing import Any

from . import conversations
from .core import Scheduler
from .instants import iso
from .label import is_late
from .ports import Delivery
from .records import Conversation, Job, Run
from .slots import UNREADABLE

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


def job_details(s: Scheduler, jobs: list[Job]) -> list[View]:
    """For people, who see every conversation."""
    last_runs = s.store.by_id(Run, [job.last_run for job in jobs])
    owners = s.store.by_id(Conversation, [job.owner for job in jobs])
    open_owners = {owner.id for owner in owners.values() if conversations.is_open(s, owner)}
    return [
        job_view(job)
        | {
            "prompt": job.prompt,
            "kind": job.kind,
            "timezone": job.timezone,
            "status": "paused" if job.paused else "active" if job.owner in open_owners else "closed",
            "paused": job.paused,
            "reason": job.reason,
            "conversation": job.owner,
            "host": owner.host if (owner := owners.get(job.owner)) else None,
            "project": job.project,
            "lastRun": run_view(last, job.timezone) if (last := last_runs.get(job.last_run)) else None,
        }
        for job in jobs
    ]


def run_details(s: Scheduler, runs: list[Run]) -> list[View]:
    zones = {job.id: job.timezone for job in s.store.by_id(Job, [run.job for run in runs]).values()}
    return [
        run_view(run, zone := zones.get(run.job, "UTC"))
        | {
            "sentAt": shown_time(run.sent_at, zone),
            "route": run.route,
            "conversation": run.conversation,
            "final": run.final,
            "repeat": run.repeat,
            "byHand": run.slot is None,
        }
        for run in runs
    ]


def shown_time(instant: int | None, timezone: str) -> str | None:
    try:
        return None if instant is None else iso(instant, timezone)
    except UNREADABLE:
        return None  # A damaged job must still be listed, or nobody could delete it.
