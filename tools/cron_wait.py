"""CronWait: fetch due prompts, for hosts that cannot be woken."""

from pydantic import Field
from typing_extensions import TypedDict

from ..scheduler.ports.delivery import WAIT_ROUTE, Delivery
from ..scheduler.reports.shapes import DueEventResult
from ..scheduler.reports.views import event_view
from ..scheduler.time.durations import SECOND
from .tool import Arguments, Call, Number, Tool

WAITING = Delivery(WAIT_ROUTE, wakes=False)


class CronWait(Arguments):
    timeout_seconds: Number = Field(50, ge=0, description="Default 50; 0 only checks. Cut to what the host allows.")


class Runs(TypedDict):
    runs: list[DueEventResult]


async def wait(call: Call, arguments: CronWait) -> Runs:
    timeout_ms = round(min(arguments.timeout_seconds, call.host.longest_wait_seconds) * SECOND)
    events = await call.host.courier.collect(call.who.id, WAITING, timeout_ms)
    return {"runs": list(map(event_view, events))}


TOOL = Tool(
    "CronWait",
    "Wait for scheduled prompts to come due and return them; then act on each text. Use only when "
    "delivery.wakesWhenIdle is false. If runs is empty, the time was up: call it again to keep waiting.",
    CronWait,
    Runs,
    wait,
)
