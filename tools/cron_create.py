"""CronCreate: schedule a prompt."""

from pydantic import Field

from ..scheduler import jobs
from ..scheduler.instants import iso
from ..scheduler.label import command_name
from ..scheduler.timing import When
from ..scheduler.views import View, delivery_view, job_view
from ..sentinels.resolve import FIXED, refuse_dynamic
from .results import JobResult
from .tool import Arguments, Call, Tool


class CronCreate(Arguments):
    prompt: str = Field(description=f"What to do then, up to 65536 bytes. {FIXED} means the maintenance prompt.")
    cron: str | None = Field(None, description='5 numeric fields, local time: "0 9 * * 1-5". No names, L, W, ? or #.')
    every: str | None = Field(None, description='Exact interval from now: "5m", "1h30m". At least 60s by default.')
    at: str | None = Field(None, description='Once: "2027-03-26T09:00", "15:30" or, from now, "20m".')
    recurring: bool | None = Field(None, description="Default true; false with at.")
    durable: bool = Field(False, description="Outlive this conversation, in this project. Only if the user asks.")
    timezone: str | None = Field(None, description="IANA name. Default: the user's.")


async def create(call: Call, arguments: CronCreate) -> View:
    refuse_dynamic(arguments.prompt)
    when = When(arguments.cron, arguments.every, arguments.at, arguments.recurring, arguments.timezone)
    job, notes = jobs.create(call.scheduler, call.who, arguments.prompt, when, durable=arguments.durable)
    return job_view(job) | {
        "now": iso(call.scheduler.clock.now(), job.timezone),
        "delivery": delivery_view(call.delivery),
        "notes": notes + command_notes(call, job.prompt),
    }


def command_notes(call: Call, prompt: str) -> list[str]:
    if (command := command_name(prompt)) and not call.delivery.command_prefix:
        return [
            f"/{command} arrives as text for you to invoke as a skill. A host's built-in commands cannot run this way."
        ]
    return []


TOOL = Tool(
    "CronCreate",
    "Schedule a prompt to start a new turn in this conversation later. Use for reminders and for work on a fixed "
    "cadence, instead of sleeping. Give exactly one of cron, every, at. Recurring jobs expire, by default after "
    "7 days. Tell the user the cadence and id, and follow delivery.note if delivery.wakesWhenIdle is false.",
    CronCreate,
    JobResult,
    create,
)
