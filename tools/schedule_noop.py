"""schedule_noop: record that a run had nothing to do."""

from pydantic import Field

from ..scheduler import turns
from ..scheduler.views import View, run_details
from .results import RunResult
from .tool import Arguments, Call, Tool


class ScheduleNoop(Arguments):
    summary: str = Field(description="One line: what you checked.")
    run: str | None = Field(None, description="The id in the prompt's label; needed only if several runs are open.")


async def record(call: Call, arguments: ScheduleNoop) -> View:
    run = turns.record_noop(call.scheduler, call.who.id, arguments.summary, arguments.run or None)
    return run_details(call.scheduler, [run])[0]


TOOL = Tool(
    "schedule_noop",
    "Record that this scheduled run found nothing to do. Call it only when there is no file change, pull request, "
    "issue, comment, question or follow-up. It keeps the job and sets no new wakeup.",
    ScheduleNoop,
    RunResult,
    record,
)
