"""CronList: this conversation's jobs and this project's durable ones."""

from typing import NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from ..scheduler.reports import listing
from ..scheduler.reports.views import View, delivery_view, job_view, run_view, watch_view
from ..scheduler.store.records import Job, Run, Watch
from ..scheduler.time.instants import iso
from .results import DeliveryResult, JobResult, RunResult, WatchResult
from .tool import Arguments, Call, Tool

PROMPT_SHOWN = 120


class CronList(Arguments):
    cursor: str | None = Field(None, description="nextCursor from the previous page.")


class ListedJob(JobResult):
    prompt: str
    lastRun: RunResult | None
    watch: NotRequired[WatchResult]


class Listing(TypedDict):
    jobs: list[ListedJob]
    now: str
    delivery: DeliveryResult
    nextCursor: NotRequired[str]


async def list_jobs(call: Call, arguments: CronList) -> View:
    s = call.services
    page, cursor = listing.page(s, call.who, arguments.cursor)
    last_runs = s.store.by_id(Run, [job.last_run for job in page])
    watches = s.store.by_id(Watch, [job.id for job in page if job.watched])
    now, delivery = iso(s.clock.now(), s.settings.zone_name), call.delivery
    brief_delivery = {"route": delivery.route, "wakesWhenIdle": delivery.wakes}
    listed = [
        job_view(job)
        | {
            "now": now,
            "delivery": brief_delivery,
            "notes": _notes(call, job),
            "prompt": job.prompt if len(job.prompt) <= PROMPT_SHOWN else job.prompt[: PROMPT_SHOWN - 1] + "…",
            "lastRun": run_view(last, job.timezone) if (last := last_runs.get(job.last_run)) else None,
        }
        | ({"watch": watch_view(job, watches[job.id])} if job.id in watches else {})
        for job in page
    ]
    return {"jobs": listed, "now": now, "delivery": delivery_view(delivery)} | (
        {"nextCursor": cursor} if cursor else {}
    )


def _notes(call: Call, job: Job) -> list[str]:
    notes = [job.reason] if job.reason else []
    if job.needs_approval:
        notes.append(f"It waits until the user runs `wakeloop approve {job.id}`.")
    elif job.paused:
        notes.append(f"Paused; the user can run `wakeloop resume {job.id}`.")
    if job.owner != call.who.id:
        notes.append("Its prompts go to another open conversation in this project.")
    if call.services.settings.disable:
        notes.append("wakeloop is disabled, so it will not fire.")
    return notes


TOOL = Tool(
    "CronList",
    "List this conversation's jobs and pending wakeup, and this project's durable jobs, each with its next time and "
    "last run. Use to find an id or check that a job ran.",
    CronList,
    Listing,
    list_jobs,
    read_only=True,
)
