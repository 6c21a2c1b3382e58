"""CronCreate: schedule a prompt."""

from typing import NotRequired

from pydantic import Field

from ..scheduler.access import approvals
from ..scheduler.delivery.label import command_name
from ..scheduler.errors import Refusal, shown
from ..scheduler.jobs import lifecycle
from ..scheduler.jobs.gate import WatchRequest
from ..scheduler.jobs.prompts import FIXED
from ..scheduler.jobs.timing import When
from ..scheduler.ports import Delivery
from ..scheduler.reports.views import View, delivery_view, job_view
from ..scheduler.schedules import editing
from ..scheduler.schedules.editing import Draft
from ..scheduler.schedules.servers import is_served
from ..scheduler.store.records import AgentRun, Job
from ..scheduler.time.instants import iso
from ..scheduler.watches.checks import first_check
from .results import JobResult
from .tool import Arguments, Call, Count, Tool


class CronCreate(Arguments):
    prompt: str = Field(description=f"What to do then, up to 65536 bytes. {FIXED} means the maintenance prompt.")
    cron: str | None = Field(None, description='5 numeric fields, local time: "0 9 * * 1-5". No names, L, W, ? or #.')
    every: str | None = Field(None, description='Exact interval from now: "5m", "1h30m". At least 60s by default.')
    at: str | None = Field(None, description='Once: "2027-03-26T09:00", "15:30" or, from now, "20m".')
    recurring: bool | None = Field(None, description="Default true; false with at.")
    durable: bool = Field(False, description="Outlive this conversation, in this project. Only if the user asks.")
    timezone: str | None = Field(None, description="IANA name. Default: the user's.")
    watch: list[str] | None = Field(
        None,
        description="Command and arguments, no shell. Run at each slot; you are woken only if its output or exit "
        "status changes, so omit timestamps. With no cadence it keeps running and new lines wake you. Needs approval.",
    )
    watch_files: str | None = Field(None, description="Glob in the project; you are woken only if those files change.")
    max_runs: Count | None = Field(None, description="Stop after this many turns.")
    fresh: bool = Field(
        False, description="Propose a new agent in its own worktree for each run. Needs name and approval."
    )
    name: str | None = None


class Created(JobResult):
    needsApproval: NotRequired[bool]
    firstCheck: NotRequired[str]


async def create(call: Call, arguments: CronCreate) -> View:
    s = call.services
    if call.host.here.restricted and (arguments.watch or arguments.watch_files or arguments.fresh):
        raise Refusal("This token is limited to one repo, so it cannot use watch, watchFiles or fresh. Leave them out.")
    if asked_about := _asked_about(call):
        job, notes = asked_about, list[str]()
    else:
        job, notes = _propose(call, arguments) if arguments.fresh else _create(call, arguments)
    more: View = {}
    if job.needs_approval:
        job = await _seek_approval(call, job)
    if job.needs_approval:
        more["needsApproval"] = True
        notes.append(
            f"Nothing runs until the user approves it. Ask them to run `wakeloop approve {job.id}` themselves."
        )
    elif first := await first_check(s, job, seen=True):
        more["firstCheck"] = first
    if not arguments.fresh:
        notes += command_notes(call, job.prompt)
    delivery = Delivery("wakeloop serve", is_served(s), between_turns=True) if arguments.fresh else call.delivery
    return (
        job_view(job)
        | {"now": iso(s.clock.now(), job.timezone), "delivery": delivery_view(delivery), "notes": notes}
        | more
    )


def _create(call: Call, arguments: CronCreate) -> lifecycle.Created:
    if arguments.name:
        raise Refusal(f"name {shown(arguments.name)} is only for fresh: true. Leave it out.")
    return lifecycle.create(
        call.services,
        call.who,
        arguments.prompt,
        When(arguments.cron, arguments.every, arguments.at, arguments.recurring, arguments.timezone),
        durable=arguments.durable,
        watching=WatchRequest(arguments.watch or None, arguments.watch_files or None),
        max_runs=arguments.max_runs,
    )


def _propose(call: Call, arguments: CronCreate) -> lifecycle.Created:
    s = call.services
    if s.settings.model_schedules == "deny":
        raise Refusal("The user's model_schedules setting is deny, so fresh is refused. They can use `wakeloop add`.")
    if arguments.recurring is not None and arguments.recurring == bool(arguments.at):
        raise Refusal("With fresh, cron and every repeat and at runs once. Leave recurring out.")
    repo = s.store.get(AgentRun, call.host.own_run).repo if call.host.own_run else call.who.project
    draft = Draft(repo=repo, **arguments.model_dump(exclude={"recurring", "durable", "fresh"}))
    return editing.add(s, draft, proposer=call.who)


def _asked_about(call: Call) -> Job | None:
    job = call.services.store.find(Job, subject.partition(":")[0]) if (subject := call.person.earlier_subject) else None
    return job if job and job.creator == call.who.id and not job.ending else None


async def _seek_approval(call: Call, job: Job) -> Job:
    s = call.services
    request = approvals.pending(s, job.id)
    # Over HTTP or inside a run, whoever answers for the client is not known to be the user.
    may_ask = call.host.here.local and not s.settings.run
    answer = request.granted or (
        await call.person.approves(request.description, f"{job.id}:{request.digest}") if may_ask else None
    )
    if answer:
        return approvals.approve(s, request)
    if answer is None:
        approvals.announce(s, job.id)
        return job
    lifecycle.delete(s, job.id)
    raise Refusal("The user declined, so nothing was scheduled. Do not ask again unless they bring it up.")


def command_notes(call: Call, prompt: str) -> list[str]:
    if (command := command_name(prompt)) and not call.delivery.command_prefix:
        return [
            f"/{command} arrives as text for you to invoke as a skill. A host's built-in commands cannot run this way."
        ]
    return []


TOOL = Tool(
    "CronCreate",
    "Schedule a prompt to start a new turn in this conversation later. Use for reminders and for work on a fixed "
    "cadence, instead of sleeping. Give exactly one of cron, every, at. When polling for a change, add watch or "
    "watchFiles so that quiet checks cost no turn. Recurring jobs expire, by default after "
    "7 days. Tell the user the cadence and id, and follow delivery.note if delivery.wakesWhenIdle is false.",
    CronCreate,
    Created,
    create,
)
