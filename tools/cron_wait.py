"""CronWait: fetch due prompts, for hosts that cannot be woken."""

from pydantic import Field
from typing_extensions import TypedDict

from ..scheduler.ports import WAIT_ROUTE, Delivery
from ..scheduler.reports.views import View
from ..scheduler.time.durations import SECOND
from .tool import Arguments, Call, Number, Tool

WAITING = Delivery(WAIT_ROUTE, wakes=False)


class CronWait(Arguments):
    timeout_seconds: Number = Field(50, ge=0, description="Default 50; 0 only checks. Cut to what the host allows.")


class DueEventResult(TypedDict):
    job: str
    run: str
    due: str
    text: str


class Runs(TypedDict):
    runs: list[DueEventResult]


async def wait(call: Call, arguments: CronWait) -> View:
    timeout_ms = round(min(arguments.timeout_seconds, call.host.longest_wait_seconds) * SECOND)
    events = await call.host.engine.collect(call.who.id, WAITING, timeout_ms)
    return {"runs": [event.payload() for event in events]}


TOOL = Tool(
    "CronWait",
    "Wait for scheduled prompts to come due and return them; then act on each text. Use only when "
    "delivery.wakesWhenIdle is false. If runs is empty, the time was up: call it again to keep waiting.",
    CronWait,
    Runs,
    wait,
)
