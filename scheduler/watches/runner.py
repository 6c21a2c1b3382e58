"""Run the checks and monitors of the conversations and schedules that this process looks after."""

import logging

import anyio
import anyio.to_thread

from ..access import approvals
from ..engine import Engine, sleep_until, until_stored
from ..errors import StoreError
from ..services import Services, atomic
from ..store.records import SCHEDULES, WATCHES, Job, Watch
from ..time.clock import NEVER
from . import checks
from .ports import CheckFailed

log = logging.getLogger("wakeloop")


class WatchRunner:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._s = engine, engine.services
        self._running: dict[str, anyio.CancelScope] = {}
        engine.add_duty(WATCHES, self.look)

    def look(self) -> int:
        s = self._s
        live = "SELECT id, watches.node FROM watches JOIN jobs USING (id) WHERE ending IS NULL AND NOT paused"
        ours = "owner IN (SELECT id FROM conversations WHERE node = ?)"
        served = "owner = ? AND ? IN (SELECT id FROM servers)"
        wanted = s.store.run(f"{live} AND slot IS NOT NULL AND ({ours} OR ({served}))", s.node, SCHEDULES, s.node)
        wanted += s.store.run(f"{live} AND kind = 'monitor' AND NOT final AND {ours}", s.node)
        for job_id in self._running.keys() - {job_id for job_id, _ in wanted}:
            self._running[job_id].cancel()
        for job_id, node in wanted:
            if job_id not in self._running and not s.settings.disable and (watch := _claim(s, job_id, node)):
                scope = self._running[job_id] = anyio.CancelScope()
                self._engine.tasks.start_soon(self._run, watch, scope)
        return NEVER

    async def _run(self, watch: Watch, scope: anyio.CancelScope) -> None:
        s = self._s
        with scope:
            job = await until_stored(s, lambda: s.store.get(Job, watch.id))
            result, failure = None, ""
            try:
                await self._require_approval(job, watch)
                result = await (
                    self._monitor(job, watch) if job.kind == "monitor" else s.checker.check(watch, job.project)
                )
            except (CheckFailed, StoreError) as error:
                failure = str(error)
            except Exception as surprise:  # One watch's trouble must not end the server.
                log.exception("The watch of job %s failed", job.id)
                failure = repr(surprise)
            del self._running[watch.id]
            if job.kind == "monitor":
                ending = f"{result or checks.BROKEN + failure}\n"
                await until_stored(s, lambda: checks.record_burst(s, job.id, ending, last=True))
            else:
                await until_stored(s, lambda: checks.record_check(s, watch, result, failure))
        if self._running.get(watch.id) is scope:
            del self._running[watch.id]
        self._engine.recheck(WATCHES)

    async def _require_approval(self, job: Job, watch: Watch) -> None:
        if watch.needs_pin:
            pin = await anyio.to_thread.run_sync(self._s.checker.pin, watch, job.project)
            if changed := approvals.revoke_if_changed(self._s, job.id, pin):
                raise CheckFailed(changed)

    async def _monitor(self, job: Job, watch: Watch) -> str:
        s, ending, unsaved = self._s, "The monitor expired.", [""]

        def on_burst(lines: str) -> None:
            try:
                checks.record_burst(s, job.id, unsaved[0] + lines)
                unsaved[0] = ""
            except StoreError:
                unsaved[0] = (unsaved[0] + lines)[-10_000:]

        async def expire() -> None:
            while expires_at := (await until_stored(s, lambda: s.store.get(Job, job.id))).expires_at:
                if s.clock.now() >= expires_at:
                    return tasks.cancel_scope.cancel()
                await sleep_until(s.clock, expires_at)
            return None

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(expire)
            try:
                ending = await s.checker.monitor(watch, job.project, on_burst)
            except CheckFailed as error:
                ending = checks.BROKEN + str(error)
            tasks.cancel_scope.cancel()
        return unsaved[0] + ending


@atomic
def _claim(s: Services, job_id: str, node: str | None) -> Watch | None:
    watch = s.store.find(Watch, job_id)
    if watch is None or watch.node != node or (node not in (None, s.node) and s.peers.is_alive(node or "")):
        return None
    s.store.update(watch, node=s.node)
    return watch
