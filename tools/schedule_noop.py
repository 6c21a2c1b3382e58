"""schedule_noop: record that a run had nothing to do."""

import anyio.to_thread
from pydantic import Field

from ..scheduler.delivery import turns
from ..scheduler.reports.views import View, run_details
from ..scheduler.schedules import archiving
from ..scheduler.store.records import AgentRun
from .results import RunResult
from .tool import Arguments, Call, Tool


class ScheduleNoop(Arguments):
    summary: str = Field(description="One line: what you checked.")
    run: str | None = Field(None, description="The id in the prompt's label; needed only if several runs are open.")


async def record(call: Call, arguments: ScheduleNoop) -> View:
    s, own_run = call.services, call.host.own_run
    if own_run and arguments.run in (None, "", own_run):
        work = await anyio.to_thread.run_sync(s.worktrees.work_in, s.store.get(AgentRun, own_run))
        run = archiving.record_noop(s, own_run, arguments.summary, work)
    else:
        run = turns.record_noop(s, call.who.id, arguments.summary, arguments.run or None)
    return run_details(call.services, [run])[0]


TOOL = Tool(
    "schedule_noop",
    "Record that this scheduled run found nothing to do. Call it only when there is no file change, pull request, "
    "issue, comment, question or follow-up. It keeps the job and sets no new wakeup.",
    ScheduleNoop,
    RunResult,
    record,
)
