"""schedule_noop: record that a run had nothing to do."""

import anyio.to_thread
from pydantic import Field

from ..scheduler.delivery import turns
from ..scheduler.reports.shapes import RunResult
from ..scheduler.reports.views import run_view
from ..scheduler.schedules import archiving
from ..scheduler.services import Services
from ..scheduler.store.records import Run
from .tool import Arguments, Call, Tool


class ScheduleNoop(Arguments):
    summary: str = Field(description="One line: what you checked.")
    run: str | None = Field(None, description="The id in the prompt's label; needed only if several runs are open.")


async def record(call: Call, arguments: ScheduleNoop) -> RunResult:
    own_run, summary = call.host.own_run, arguments.summary
    if not own_run or arguments.run not in (None, "", own_run):
        return await call.worker.call(
            lambda s: _view(s, turns.record_noop(s, call.who.id, summary, arguments.run or None))
        )
    agent_run = await call.worker.call(lambda s: s.store.agent_runs.get(own_run))
    work = await anyio.to_thread.run_sync(call.services.worktrees.work_in, agent_run)
    return await call.worker.call(lambda s: _view(s, archiving.record_noop(s, own_run, summary, work)))


def _view(s: Services, run: Run) -> RunResult:
    return run_view(run, s.store.jobs.get(run.job).timezone)


TOOL = Tool(
    "schedule_noop",
    "Record that this scheduled run found nothing to do. Call it only when there is no file change, pull request, "
    "issue, comment, question or follow-up. It keeps the job and sets no new wakeup.",
    ScheduleNoop,
    RunResult,
    record,
)
