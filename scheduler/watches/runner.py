"""Run the checks and monitors of the conversations and schedules that this process serves."""

import logging

import anyio
import anyio.to_thread

from ..access import approvals
from ..engine import Engine
from ..errors import Refusal
from ..jobs import gate_report, notices
from ..ports.watches import CheckFailed
from ..services import WATCHES, Services, atomic
from ..store.records import Job, Watch
from ..time.clock import NEVER, sleep_until
from ..time.triggers import trigger_of
from ..worker import Worker, nothing
from . import checks

log = logging.getLogger("wakeloop")

EXPIRED = "The monitor expired."


async def first_check(s: Services, worker: Worker, job: Job, *, seen: bool) -> str | None:
    """Check a new watch at once, and return what to show of the result."""
    if not job.watched or (watch := await worker.call(checks.unchecked, job, seen=seen)) is None:
        return None
    result, shown = await checks.check_first(s, watch, job.project)
    await worker.call(checks.record_first, job.id, result, seen=seen)
    return shown


class WatchRunner:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._s, self._worker = engine, engine.services, engine.worker
        self._running: dict[str, anyio.CancelScope] = {}
        engine.add_chore(
            WATCHES, self._start_and_stop, lambda s: bool(self._running or s.store.watches.wanted_on(s.node))
        )

    async def _start_and_stop(self) -> int:
        running = dict(self._running)
        wanted = await self._worker.call(lambda s: s.store.watches.wanted_on(s.node))
        for job_id in running.keys() - wanted.keys():
            running[job_id].cancel()
        for job_id in () if self._s.settings.disable else wanted.keys() - running.keys():
            if claimed := await self._worker.call(checks.claim, job_id, wanted[job_id]):
                scope = self._running[job_id] = anyio.CancelScope()
                self._engine.tasks.start_soon(self._run, *claimed, scope)
        return NEVER

    async def _run(self, job: Job, watch: Watch, scope: anyio.CancelScope) -> None:
        result, failure, is_monitor = None, "", not trigger_of(job).has_slots
        with scope:
            try:
                await self._require_approval(job, watch)
                result = await (self._monitor(job, watch) if is_monitor else self._s.checker.check(watch, job.project))
            except CheckFailed as error:
                failure = str(error)
            except Exception as surprise:  # One watch's trouble must not end the server.
                log.exception("The watch of job %s failed", job.id)
                failure = repr(surprise)
        if scope.cancelled_caught:
            self._worker.post(checks.release, job.id)
        elif is_monitor:
            self._worker.post(_end_monitor, job.id, result or gate_report.BROKEN + failure)
        else:
            self._worker.post(checks.record_check, watch, result, failure)
        del self._running[job.id]
        self._engine.recheck(WATCHES)

    async def _require_approval(self, job: Job, watch: Watch) -> None:
        if not watch.needs_pin:
            return
        try:
            pin = await anyio.to_thread.run_sync(self._s.checker.pin, watch, job.project)
        except Refusal as refusal:
            pin = str(refusal)
        if changed := await self._worker.until_stored(approvals.revoke_if_changed, job.id, pin):
            raise CheckFailed(changed)

    async def _monitor(self, job: Job, watch: Watch) -> str:
        clock, ending, unsaved, more = self._s.clock, EXPIRED, "", anyio.Event()

        def on_burst(lines: str) -> None:
            nonlocal unsaved
            unsaved = gate_report.newest(unsaved + lines)
            more.set()

        async def keep_saving() -> None:
            nonlocal unsaved, more
            while True:
                await more.wait()
                lines, unsaved, more = unsaved, "", anyio.Event()
                self._worker.post(checks.record_burst, job.id, lines)
                await self._worker.until_stored(nothing)  # While the store is away, bursts gather here, within a limit.

        async def expire() -> None:
            while expires_at := await self._worker.until_stored(lambda s: s.store.jobs.get(job.id).expires_at):
                if clock.now() >= expires_at:
                    return tasks.cancel_scope.cancel()
                await sleep_until(clock, expires_at)
            return None

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(expire)
            tasks.start_soon(keep_saving)
            try:
                ending = await self._s.checker.monitor(watch, job.project, on_burst)
            except CheckFailed as error:
                ending = gate_report.BROKEN + str(error)
            tasks.cancel_scope.cancel()
        return unsaved + ending


@atomic
def _end_monitor(s: Services, job_id: str, ending: str) -> None:
    job = s.store.jobs.get(job_id)
    if job.state == "active" and (ending.endswith(EXPIRED) or ending.startswith(gate_report.BROKEN)):
        expired = ending.endswith(EXPIRED)
        notices.post(s, job, "expired" if expired else "watch", EXPIRED if expired else ending, told=True)
    checks.record_burst(s, job_id, f"{ending}\n", last=True)
