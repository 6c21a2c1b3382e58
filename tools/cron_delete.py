"""CronDelete: cancel a job."""

from typing import NotRequired

import anyio
from typing_extensions import TypedDict

from ..scheduler.jobs import lifecycle
from ..scheduler.reports.views import View
from .tool import Arguments, Call, Tool

SENDING_WAIT_SECONDS = 5


class CronDelete(Arguments):
    id: str


class Deletion(TypedDict):
    id: str
    notes: NotRequired[list[str]]


async def delete(call: Call, arguments: CronDelete) -> View:
    job, unreceived = lifecycle.delete(call.services, arguments.id, call.who)
    if unreceived:
        with anyio.move_on_after(SENDING_WAIT_SECONDS):
            await call.host.engine.finish_sending(call.who.id)
            await call.host.recall(call.who.id)
    notes = lifecycle.unrecalled_notes(call.services, unreceived)
    return {"id": job.id} | ({"notes": notes} if notes else {})


TOOL = Tool(
    "CronDelete",
    "Cancel a job or pending wakeup by id. Use when the user asks, or when a recurring job's purpose is met.",
    CronDelete,
    Deletion,
    delete,
    destructive=True,
)
