"""The REST API. It calls the same operations as the tools and the command line."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Annotated, Any, TypeVar

import anyio.to_thread
from fastapi import APIRouter, Query, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from ...scheduler.access import approvals
from ...scheduler.errors import Refusal
from ...scheduler.jobs import lifecycle
from ...scheduler.jobs.timing import plan_timing
from ...scheduler.reports import history, listing
from ...scheduler.reports.views import View, job_details, run_details, run_view
from ...scheduler.schedules import agent_runs, archiving, editing
from ...scheduler.schedules.editing import Draft
from ...scheduler.schedules.transcript import read_transcript
from ...scheduler.services import Services
from ...scheduler.store.records import Job
from ...scheduler.time.cadence import cadence_of
from ...scheduler.time.instants import iso
from ...scheduler.watches.checks import first_check
from ..wiring import open_services
from . import models

T = TypeVar("T")
PageSize = Annotated[int, Query(ge=1, le=500)]
JobCursor = Annotated[str | None, Query(pattern=listing.OVERVIEW_CURSOR)]
RECENT_RUNS = 14
PREVIEWED = 5
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": models.Problem, "description": meaning}
    for status, meaning in {
        400: "The body is not JSON.",
        401: "No valid token or session.",
        403: "A repo-scoped token, or another site's Origin.",
        404: "No such job or run.",
        409: "Refused, with nothing changed. `detail` gives the value, the rule and the fix.",
        413: "The body is over 1 MiB.",
        422: "The request does not fit this document.",
        503: "The store cannot be reached.",
    }.items()
}


def _draft(body: BaseModel) -> Draft:
    given = body.model_dump(exclude={"paused"})
    given |= {name: ",".join(given[name]) for name in ("days", "times") if isinstance(given[name], list)}
    if repo := given.get("repo"):
        if not repo.startswith(("/", "~/")):
            raise Refusal(f"repo {repo[:300]!r} is not an absolute path. Give the repo's whole path on the server.")
        given["repo"] = os.path.expanduser(repo)
    return Draft(**given)


def build_api(s: Services) -> APIRouter:
    # The guard has already checked the token. This puts it in the OpenAPI document.
    api = APIRouter(prefix="/api", responses=PROBLEMS, dependencies=[Security(HTTPBearer(auto_error=False))])

    async def off_the_loop(operation: Callable[[Services], T]) -> T:
        """For operations that run git, which must not make a due prompt late."""

        def run() -> T:
            own = open_services(s.settings)
            with closing(own.store.database):
                return operation(own)

        return await anyio.to_thread.run_sync(run)

    def shown(job: Job, notes: list[str] | None = None) -> View:
        return job_details(s, [job])[0] | {"notes": notes or []}

    async def with_first_check(job: Job, notes: list[str], *, seen: bool) -> View:
        first = None if job.needs_approval else await first_check(s, job, seen=seen)
        return shown(job, notes + ([first] if first else []))

    def page_of_jobs(repo: str | None, cursor: str | None, limit: int, schedules_only: bool) -> View:
        found, following = listing.overview(s, repo or None, cursor, limit, schedules_only=schedules_only)
        recent = history.latest_of_each(s, found, RECENT_RUNS)
        strips = [[run_view(run, job.timezone) for run in recent[job.id]] for job in found]
        items = [view | {"recentRuns": strip} for view, strip in zip(job_details(s, found), strips, strict=True)]
        return {"items": items, "nextCursor": following}

    @api.get("/schedules", response_model=models.Page[models.JobDetails])
    async def list_schedules(repo: str | None = None, cursor: JobCursor = None, limit: PageSize = 100) -> View:
        """Soonest first, and paused last."""
        return page_of_jobs(repo, cursor, limit, schedules_only=True)

    @api.get("/jobs", response_model=models.Page[models.JobDetails])
    async def list_jobs(repo: str | None = None, cursor: JobCursor = None, limit: PageSize = 100) -> View:
        """Schedules and conversations' jobs together. The `/api/schedules/{id}` routes take either kind of id."""
        return page_of_jobs(repo, cursor, limit, schedules_only=False)

    @api.post("/schedules", response_model=models.JobDetails, status_code=201)
    async def add_schedule(body: models.NewSchedule) -> View:
        return await with_first_check(*await off_the_loop(partial(editing.add, draft=_draft(body))), seen=True)

    @api.get("/schedules/{id}", response_model=models.JobDetails)
    async def get_schedule(id: str) -> View:
        return shown(lifecycle.find(s, id))

    @api.patch("/schedules/{id}", response_model=models.JobDetails)
    async def edit_schedule(id: str, body: models.ScheduleChanges) -> View:
        edit = partial(editing.edit, job_id=id, draft=(draft := _draft(body)), paused=body.paused)
        job, notes = edit(s) if draft == Draft() else await off_the_loop(edit)
        return await with_first_check(job, notes, seen=True) if draft.watch or draft.watch_files else shown(job, notes)

    @api.delete("/schedules/{id}", response_model=models.Deleted)
    async def delete_schedule(id: str) -> View:
        job, unreceived = lifecycle.delete(s, id)
        return {"id": job.id, "notes": lifecycle.unrecalled_notes(s, unreceived)}

    @api.post("/schedules/{id}/run", response_model=models.RunDetails, status_code=202)
    async def run_now(id: str) -> View:
        run, notes = await off_the_loop(partial(archiving.run_now, job_id=id))
        return run_details(s, [run])[0] | {"notes": notes}

    @api.get("/schedules/{id}/runs", response_model=models.Page[models.RunDetails])
    async def list_runs(id: str, cursor: Annotated[int, Query(ge=1, le=2**53)] = 2**53, limit: PageSize = 100) -> View:
        """Newest first."""
        runs = history.recent_runs(s, id, limit + 1, before=cursor)
        following = str(runs[limit - 1].number) if len(runs) > limit else None
        return {"items": run_details(s, runs[:limit]), "nextCursor": following}

    @api.post("/schedules/{id}/approve", response_model=models.JobDetails)
    async def approve(id: str, body: models.Approval) -> View:
        request = approvals.pending(s, id)
        if body.digest != request.digest:
            raise Refusal(f"What job {request.job.id} asks for has changed since it was shown. Read it again.")
        return await with_first_check(approvals.approve(s, request), [], seen=False)

    @api.get("/runs/{id}", response_model=models.RunWithTranscript)
    async def get_run(id: str) -> View:
        run = agent_runs.find_run(s, id)
        return run_details(s, [run])[0] | {"transcript": read_transcript(s, run.id)}

    @api.post("/runs/{id}/answer", response_model=models.RunDetails)
    async def answer(id: str, body: models.Answer) -> View:
        return run_details(s, [agent_runs.answer(s, id, body.answer, body.asked)])[0]

    @api.post("/runs/{id}/archive", response_model=models.RunDetails)
    async def archive(id: str, body: models.Archiving) -> View:
        run, branch = await off_the_loop(partial(archiving.archive, run_id=id, save=body.save))
        return run_details(s, [run])[0] | {"notes": [f"Its work is on the branch {branch}."] if branch else []}

    @api.get("/attention", response_model=models.Attention)
    async def attention(limit: PageSize = 50) -> View:
        """What needs a person: jobs to approve, and runs to answer or archive."""
        unapproved, runs = history.needing_a_person(s, limit)
        requests = [approvals.pending(s, job.id) for job in unapproved]
        return {
            "approvals": [
                {"job": each.job.id, "description": each.description, "digest": each.digest} for each in requests
            ],
            "runs": [view | {"title": s.title_of(view["job"])} for view in run_details(s, runs)],
        }

    @api.post("/preview", response_model=models.Preview)
    async def preview(body: models.Cadence) -> View:
        """When a cadence would fire. Nothing is stored."""
        timing = plan_timing(_draft(body).when, s.settings, s.clock.now(), "")
        slots, job = [timing.first], lifecycle.new_job(s, "", timing, "", "", "", "")
        while timing.recurring and len(slots) < PREVIEWED:
            slots.append(cadence_of(job).after(slots[-1]))
        return {
            "humanSchedule": timing.human,
            "next": [iso(slot, timing.timezone) for slot in slots],
            "notes": timing.notes,
        }

    @api.get("/choices", response_model=models.Choices)
    async def choices() -> View:
        """What the dashboard's form and filter offer."""
        repos = s.store.run("SELECT DISTINCT project FROM jobs WHERE ending IS NULL ORDER BY project LIMIT 500")
        return {"repos": [repo for (repo,) in repos], "agents": s.agents.names(), "timezone": s.settings.zone_name}

    return api
